"""Asking a service politely: over few connections, with growing pauses, and no longer once it is down."""

import re
import threading
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

import requests

from pv_tf.core.concurrency import interruptibly
from pv_tf.geo.services.address import Address

CONNECTIONS = 4
RETRY_PAUSES: tuple[float, ...] = (0.2, 1, 3, 8)
CONNECT_SECONDS, STALL_SECONDS, LONGEST_WAIT = 20, 60, 120
MOST_BYTES = 64 << 20
# 403 is not among those that concern the whole service, since a bucket answers so for a tile that it lacks.
BUSY, NOT_ALLOWED, PASSING = (429, 503), (401, 402, 407), (408, 425)
FILE_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\0\0\0\x0cjP", b"SQLite")
EXCEPTION_TEXT = re.compile(r"<(?:\w+:)?(?:ServiceException|ExceptionText)(?:\s[^>]*)?>\s*(?:<!\[CDATA\[)?([^<\]]*)")


class RequestError(Exception):
    """Its message holds no key. `is_final` means that a retry is useless, and `is_general` that no tile will come."""

    def __init__(self, cause: str, is_final: bool = False, is_general: bool = False) -> None:
        super().__init__(cause)
        self.is_final, self.is_general = is_final, is_general


class Client:
    """Thread-safe."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._session, self._connections = requests.Session(), threading.Semaphore(CONNECTIONS)
        self._session.headers["User-Agent"] = "pv-tf"
        self._not_before = 0.0

    def get[Result](self, url: str, read: Callable[[bytes], Result], retries: bool = True) -> Result:
        """`read` makes sense of the reply. If it raises RequestError, the request has failed like any other."""
        pauses = list(RETRY_PAUSES) if retries else []
        while True:
            try:
                return read(interruptibly(partial(self._attempt, url, pauses[0] if pauses else 0)))
            except RequestError as error:
                if error.is_final or not pauses:
                    raise
            interruptibly(partial(time.sleep, pauses.pop(0)))

    def _attempt(self, url: str, pause: float) -> bytes:
        try:
            with self._connections:
                time.sleep(max(self._not_before - time.monotonic(), 0))
                with self._session.get(url, stream=True, timeout=(CONNECT_SECONDS, STALL_SECONDS)) as reply:
                    content = body_of(reply)
        except (requests.RequestException, ValueError) as error:
            is_final = isinstance(error, (requests.exceptions.SSLError, ValueError))
            raise RequestError(self.address.without_keys(root_cause(error)), is_final, is_general=True) from None
        status = reply.status_code
        complaint = EXCEPTION_TEXT.search(content[:10_000].decode(errors="replace")) if is_markup(content) else None
        if reply.ok and not complaint:
            return content
        if status in BUSY:  # which holds for every connection
            asked = reply.headers.get("Retry-After", "")
            self._not_before = time.monotonic() + min(int(asked) if asked.isdecimal() else pause, LONGEST_WAIT)
        phrase = next((known.phrase for known in HTTPStatus if known == status), "")
        cause = f"the server says: {complaint[1]}" if complaint else f"HTTP {status} {phrase}"
        is_final = 400 <= status < 500 and status not in BUSY + PASSING
        raise RequestError(self.address.without_keys(cause), is_final, is_general=status in BUSY + NOT_ALLOWED)


def body_of(reply: requests.Response) -> bytes:
    content = bytearray()
    for chunk in reply.iter_content(1 << 16):
        content += chunk
        if len(content) > MOST_BYTES or content.startswith(FILE_STARTS):
            raise RequestError("the reply is a raster file, or over 64 MiB", is_final=True)
    return bytes(content)


def is_markup(content: bytes) -> bool:
    return content[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def root_cause(error: BaseException) -> str:
    """The errors that are wrapped around it quote the whole address."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    is_plain = isinstance(error, OSError) and not isinstance(error, requests.RequestException)
    return str(error) if is_plain else type(error).__name__
