"""The review page's server, on a thread of its own and on this machine alone."""

import logging
import secrets
import socket
import threading
import webbrowser
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import waitress
from waitress import wasyncore

from pv_tf.core.errors import PvTfError
from pv_tf.core.settings import option
from pv_tf.reviewing.routes import make_app
from pv_tf.reviewing.sitting import Sitting

HOST, THREADS = "127.0.0.1", 8


@dataclass(frozen=True, kw_only=True)
class ReviewSettings:
    port: int = option(0, "The port to listen on; 0 takes any free one.", least=0, most=65535)
    imagery: str | None = option(None, "Where the sheets are now, if they have moved: a file, folder, glob or URL.")
    browser: bool = option(False, "Open the page in the default browser.")


class ReviewServer:
    """It serves from the moment that it is made until `close`, the end of a `with` block, or the end of Python."""

    def __init__(self, folder: Path, settings: ReviewSettings) -> None:
        self._sitting, token = Sitting(folder, settings.imagery), secrets.token_urlsafe(24)
        try:
            # Waitress's own socket would share a port that is in use on Windows, without a word.
            listener = socket.create_server((HOST, settings.port))
        except OSError as error:
            self._sitting.errands.abandon()
            raise PvTfError(f"cannot listen ({error.strerror}); choose another --port") from None
        self._sockets: dict[int, Any] = {}
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a screen of pictures always makes a queue
        app = make_app(self._sitting, token)
        self._server = waitress.create_server(app, self._sockets, sockets=[listener], threads=THREADS)
        self.address = f"http://{HOST}:{self._server.effective_port}/{token}/"
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        if settings.browser:
            webbrowser.open(self.address)

    def wait(self) -> None:
        """Until it is closed, or Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, Ctrl-C does not end a wait without a limit

    def close(self) -> None:
        self._sitting.errands.abandon()
        if self._sockets:
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
            self._thread.join()

    def __enter__(self) -> "ReviewServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
