"""Serves the labelling page to this machine alone, and only under a secret address."""

import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Protocol

from engage_cli.formats.common import Json
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import say

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# With any port, since an SSH tunnel may have another at its near end.
_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_MOST_BYTES = 2**16
_Reply = tuple[HTTPStatus, str, bytes]


class Labelling(Protocol):
    def state(self) -> Json: ...
    def video(self, turn: int) -> bytes | None: ...
    def label(self, turn: int, label: str) -> bool: ...
    def undo(self, turn: int) -> bool: ...


class LabelServer(ThreadingTCPServer):
    """Not an HTTPServer, which would look its own name up in the DNS."""

    daemon_threads = allow_reuse_address = True

    def __init__(
        self, sitting: Labelling, files: Mapping[str, tuple[str, bytes]], port: int = 0
    ) -> None:
        self.sitting, self.files, self.token = sitting, files, secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise EngageError(
                f"Port {port} cannot be used: {error.strerror}. Choose another --port."
            ) from error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"


def _json(status: HTTPStatus, **fields: object) -> _Reply:
    return status, "application/json", json.dumps(fields).encode()


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 60

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since every address holds the token."""

    def do_GET(self) -> None:
        try:
            status, kind, body = self._route()
        except Exception as error:  # The rater must learn that a label was not taken.
            cause = str(error) if isinstance(error, EngageError | OSError) else repr(error)
            say(cause)
            status, kind, body = _json(HTTPStatus.INTERNAL_SERVER_ERROR, error=cause)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**_HEADERS, "Content-Type": kind}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def do_POST(self) -> None:
        self.do_GET()

    def _route(self) -> _Reply:
        token, slash, name = self.path.removeprefix("/").partition("/")
        if not (
            _HOST.fullmatch(self.headers.get("Host", ""))
            and secrets.compare_digest(token.encode(), self.server.token.encode())
            and slash
        ):
            return _json(HTTPStatus.FORBIDDEN, error="Open the address that engage label printed.")
        sitting = self.server.sitting
        if self.command == "POST" and name in ("label", "undo"):
            return self._change(name)
        if name in self.server.files:
            return HTTPStatus.OK, *self.server.files[name]
        if name == "state":
            return _json(HTTPStatus.OK, **sitting.state())
        match = re.fullmatch(r"video/([0-9]{1,9})", name)
        if match and (video := sitting.video(int(match[1]))):
            return HTTPStatus.OK, "video/mp4", video
        return _json(HTTPStatus.NOT_FOUND, error="This is not on show. Reload the page.")

    def _change(self, name: str) -> _Reply:
        try:
            length = int(self.headers.get("Content-Length", ""))
            asked = json.loads(self.rfile.read(length) if 0 < length <= _MOST_BYTES else b"")
            turn, label = int(asked["turn"]), str(asked.get("label"))
        except (ValueError, KeyError, TypeError):
            return _json(HTTPStatus.BAD_REQUEST, error="The request is not the page's.")
        sitting = self.server.sitting
        done = sitting.label(turn, label) if name == "label" else sitting.undo(turn)
        return _json(HTTPStatus.OK, done=done)
