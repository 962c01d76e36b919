"""Bounded, ordered parallelism: memory stays flat however long the job is."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

import cv2

POLL_SECONDS = 0.1
_this_thread = threading.local()


def cores() -> int:
    """Those that this process may use. Unlike Python and OpenVINO, OpenCV heeds a container's CPU quota."""
    return cv2.getNumberOfCPUs()


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, on threads that stay just ahead of the consumer. With no threads, it is `map`."""
    if not threads:
        yield from map(function, items)
        return
    given_up = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "given_up", given_up))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        given_up.set()
        pool.shutdown(cancel_futures=True)


def interruptibly[Result](function: Callable[[], Result]) -> Result:
    """Call native code that may block for long. Ctrl-C, or the end of the `map_ahead` that called, leaves it behind."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    # Not a pool's thread, which Python would wait for when it exits.
    threading.Thread(target=work, daemon=True).start()
    given_up = getattr(_this_thread, "given_up", None)
    while not wait([outcome], POLL_SECONDS).done:
        if given_up and given_up.is_set():
            raise CancelledError
    return outcome.result()
