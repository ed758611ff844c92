"""A web server on this machine's loopback address, in a thread of this process."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from wsgiref.types import WSGIApplication

from werkzeug.serving import WSGIRequestHandler, make_server

from feature_catalogue import BedsideError

HOST = "127.0.0.1"


class _Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Logs nothing: addresses name patients and hold authorization codes."""


def listen(port: int = 0) -> socket.socket:
    """Takes the port, or any free one, so that an app can know its address before it is made."""
    try:
        return socket.create_server((HOST, port), backlog=512)
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        reason = "is already in use" if taken else "is not open to this user"
        raise BedsideError(f"Port {port} {reason}. Choose another with --port.") from error


def address(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


@contextmanager
def serving(listener: socket.socket, app: WSGIApplication) -> Iterator[None]:
    server = make_server(HOST, 0, app, threaded=True, request_handler=_Quiet, fd=listener.fileno())
    thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.shutdown()
        thread.join()
