"""What an `http` output writes to."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Consumer(ThreadingHTTPServer):
    """Has its port from the start, and refuses connections until it is up."""

    def __init__(self, take: Callable[[bytes], None] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.take = take
        """Gets each body. While there is none, the answer is 503."""

    def output(self) -> str:
        url = f"http://127.0.0.1:{self.server_port}/"
        return f'[outputs.records]\ntype = "http"\nurl = "{url}"\nalerts = false\n'

    def handle_error(self, request: object, client_address: object) -> None:
        """A collector that is killed resets its connection."""
        if not isinstance(sys.exception(), ConnectionError):
            raise

    @contextmanager
    def up(self) -> Iterator[None]:
        self.server_activate()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class Handler(BaseHTTPRequestHandler):
    server: Consumer
    # Connections are kept, as real consumers keep them.
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            self.close_connection = True
            return
        if take := self.server.take:
            take(body)
        self.send_response_only(204 if take else 503)
        self.send_header("Content-Length", "0")
        self.end_headers()
