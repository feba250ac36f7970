"""GitHub's manifest flow: a page on this machine sends app.yml there, and takes the answer back."""

import secrets
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from flask import Flask, Response, make_response, render_template, request
from werkzeug.serving import WSGIRequestHandler, make_server

from gates.errors import ExplainedError, UsageError
from handlers.webhooks.receiver import same_secret

_FLOW_SECONDS = 3600  # GitHub's own limit
_NOT_OURS = "This link is not from the running `testwright setup github`. Open the one it printed."


def load_manifest() -> dict[str, Any]:
    package = Path(__file__).parents[1]
    # The wheel carries it inside the package; a checkout has it at the top.
    path = package / "app.yml" if (package / "app.yml").exists() else package.parent / "app.yml"
    manifest: dict[str, Any] = yaml.safe_load(path.read_text(encoding="utf-8"))
    return manifest


class ManifestFlow:
    def __init__(
        self, manifest: dict[str, Any], form_url: str, redeem: Callable[[str], str], env_file: Path
    ) -> None:
        """`redeem` trades GitHub's code for credentials, saves them and gives the install link."""
        self._manifest, self._form_url = manifest, form_url
        self._redeem, self._env_file = redeem, env_file
        self._state = secrets.token_urlsafe(24)
        self._address = self._install_url = ""
        self._answered = threading.Event()
        self._redeeming = threading.Lock()

    def run(self, port: int, show: Callable[[str], None]) -> str:
        """Serves until the App exists, and returns the link that installs it."""
        app = Flask(__name__, template_folder=".", static_folder=None)
        app.get("/")(self._start)
        app.get("/callback")(self._callback)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UsageError(
                f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
            ) from None
        with listener:
            self._address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = make_server(
                "127.0.0.1", port, app, True, request_handler=_Unlogged, fd=listener.fileno()
            )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            show(f"{self._address}/?state={self._state}")
            self._answered.wait(_FLOW_SECONDS)
        finally:
            server.shutdown()
        if not self._install_url:
            raise ExplainedError("No App was registered within an hour. Run the command again.")
        return self._install_url

    def _start(self) -> Response:
        if not self._is_ours():
            return _page(403, problem=_NOT_OURS)
        manifest = self._manifest | {"redirect_url": f"{self._address}/callback"}
        return _page(200, manifest=manifest, action=f"{self._form_url}?state={self._state}")

    def _callback(self) -> Response:
        if not self._is_ours() or not request.args.get("code"):
            return _page(403, problem=_NOT_OURS)
        try:
            with self._redeeming:  # a code works once, and a browser may ask twice
                self._install_url = self._install_url or self._redeem(request.args["code"])
        except ExplainedError as error:
            return _page(502, problem=f"{error} Reload this page to try again.")
        page = _page(200, install_url=self._install_url, env_file=self._env_file)
        page.call_on_close(self._answered.set)
        return page

    def _is_ours(self) -> bool:
        return same_secret(request.args.get("state", ""), self._state)


def _page(status: int, **shown: object) -> Response:
    return make_response(
        render_template("page.html", **shown), status, {"Cache-Control": "no-store"}
    )


class _Unlogged(WSGIRequestHandler):
    """The callback's address holds a code that is worth the App's private key."""

    def log(self, type: str, message: str, *args: Any) -> None:
        pass
