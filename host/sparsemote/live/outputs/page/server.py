"""A small HTTP server that answers GET for a few fixed paths, and serves no file."""

import errno
import os
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from threading import BoundedSemaphore, Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from sparsemote.errors import InputError

_MOST_CONNECTIONS = 64
_ADDRESS = re.compile(
    r"(?:(?:\[(?P<six>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]{1,63}(?:\.[\w-]{1,63})*))?:)?(?P<port>\d{1,5})", re.A
)
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Reply(NamedTuple):
    content_type: str
    body: bytes


class BadQueryError(ValueError):
    """The query asks for what there is not."""


Routes = Mapping[str, Callable[[dict[str, str]], Reply]]  # by path, what answers a query


def parse_address(text: str) -> tuple[str, int]:
    """Of `[HOST:]PORT`. Port 0 is any that is free."""
    if not (found := _ADDRESS.fullmatch(text)) or int(found["port"]) > 65535:
        raise InputError(f"--page takes a port such as 8080, or an address such as 0.0.0.0:8080, not {text!r:.80}")
    return found["six"] or found["host"] or "127.0.0.1", int(found["port"])


class Server(ThreadingTCPServer):
    """It answers on threads of its own, from when it is made until `close`."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows that would share a port that is in use
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, host: str, port: int, routes: Routes) -> None:
        self.routes, self._room = routes, BoundedSemaphore(_MOST_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
            taken = getattr(error, "errno", None) == errno.EADDRINUSE
            cause = "another program uses that port" if taken else getattr(error, "strerror", error)
            raise InputError(f"cannot serve the page on {host}:{port}: {cause}. Give --page another") from None
        self.address, self.port = ip_address(str(self.server_address[0])), int(self.server_address[1])
        self.host = host.lower()
        Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.address.is_unspecified else self.host
        return f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"

    def answers_to(self, header: str) -> bool:
        """On loopback, a foreign Host means that some site has pointed its own name here, to read the page."""
        name = re.sub(r":\d*$", "", header.lower()).strip("[]")
        return name in ("localhost", "127.0.0.1", "::1", self.host) or not self.address.is_loopback

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 20  # seconds, for a reader that stalls

    def handle(self) -> None:
        with suppress(OSError):  # the reader has left
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if not self.server.answers_to(self.headers.get("Host", "")):
            self._refuse(HTTPStatus.FORBIDDEN, f"This page is only for its own computer, at {self.server.url}")
        elif path not in self.server.routes:
            self._refuse(HTTPStatus.NOT_FOUND, "There is only one page, at /")
        else:
            try:
                self._send(HTTPStatus.OK, self.server.routes[path](dict(parse_qsl(query))))
            except BadQueryError as error:
                self._refuse(HTTPStatus.BAD_REQUEST, str(error))
            except InputError:
                self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "The sink cannot read its rounds.")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def version_string(self) -> str:
        return "sparsemote"

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(status, Reply("text/plain", why.encode()))

    def _send(self, status: HTTPStatus, reply: Reply) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{reply.content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(reply.body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)
