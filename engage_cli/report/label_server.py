"""Serves the labelling page to this machine alone, and only under a secret address."""

import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple, Protocol

from engage_cli.report.label_page import PageFile, PageState
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import say

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
"""With any port, since an SSH tunnel may have another at its near end."""
_VIDEO_ADDRESS = re.compile(r"video/(?P<turn>[0-9]{1,9})")
_TOKEN_BYTES = 24
_LARGEST_REQUEST_BYTES = 2**16
_IDLE_SECONDS = 60


class Labelling(Protocol):
    """What the server needs of a `workflows.label.Sitting`, which documents each method."""

    def state(self) -> PageState:
        """Say what the page is to show."""

    def video(self, turn: int) -> bytes | None:
        """Give the MP4 of the window on show."""

    def label(self, turn: int, label: str) -> bool:
        """Write the label of the window on show."""

    def undo(self, turn: int) -> bool:
        """Take the last label back."""


class LabelServer(ThreadingTCPServer):
    """Listens on 127.0.0.1. It is no HTTPServer, which would look its own name up in the DNS.

    Args:
        sitting: It answers the page's requests.
        files: As `page_files` gives them.
        port: 0 takes any free one.

    Raises:
        EngageError: The port cannot be used.
    """

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, sitting: Labelling, files: Mapping[str, PageFile], port: int = 0) -> None:
        self.sitting = sitting
        self.files = files
        self.token = secrets.token_urlsafe(_TOKEN_BYTES)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise EngageError(
                f"Port {port} cannot be used: {error.strerror}. Choose another --port."
            ) from error

    @property
    def url(self) -> str:
        """The page's address, with the secret token."""
        return f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"


class _Reply(NamedTuple):
    status: HTTPStatus
    media_type: str
    body: bytes


def _json_reply(content: Mapping[str, object], status: HTTPStatus = HTTPStatus.OK) -> _Reply:
    return _Reply(status, "application/json", json.dumps(content).encode())


def _error_reply(status: HTTPStatus, message: str) -> _Reply:
    return _json_reply({"error": message}, status)


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = _IDLE_SECONDS

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since every address holds the token."""

    def do_GET(self) -> None:
        self._answer()

    def do_POST(self) -> None:
        self._answer()

    def _answer(self) -> None:
        try:
            reply = self._route()
        except Exception as error:  # The rater must learn that a label was not taken.
            cause = str(error) if isinstance(error, EngageError | OSError) else repr(error)
            say(cause)
            reply = _error_reply(HTTPStatus.INTERNAL_SERVER_ERROR, cause)
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in _SECURITY_HEADERS.items():
                self.send_header(name, value)
            self.send_header("Content-Type", reply.media_type)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)

    def _route(self) -> _Reply:
        token, slash, address = self.path.removeprefix("/").partition("/")
        is_local = _LOCAL_HOST.fullmatch(self.headers.get("Host", ""))
        if not (is_local and self._is_the_token(token) and slash):
            return _error_reply(HTTPStatus.FORBIDDEN, "Open the address that engage label printed.")
        sitting = self.server.sitting
        if self.command == "POST" and address in ("label", "undo"):
            return self._change(address)
        if address in self.server.files:
            media_type, content = self.server.files[address]
            return _Reply(HTTPStatus.OK, media_type, content)
        if address == "state":
            return _json_reply(sitting.state())
        if match := _VIDEO_ADDRESS.fullmatch(address):
            video = sitting.video(int(match["turn"]))
            if video:
                return _Reply(HTTPStatus.OK, "video/mp4", video)
        return _error_reply(HTTPStatus.NOT_FOUND, "This is not on show. Reload the page.")

    def _is_the_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self.server.token.encode())

    def _change(self, action: str) -> _Reply:
        """Label or undo, as the request's JSON asks."""
        try:
            length = int(self.headers.get("Content-Length", ""))
            body = self.rfile.read(length) if 0 < length <= _LARGEST_REQUEST_BYTES else b""
            request = json.loads(body)
            turn = int(request["turn"])
            label = str(request.get("label"))
        except (ValueError, KeyError, TypeError):
            return _error_reply(HTTPStatus.BAD_REQUEST, "The request is not the page's.")
        sitting = self.server.sitting
        done = sitting.label(turn, label) if action == "label" else sitting.undo(turn)
        return _json_reply({"done": done})
