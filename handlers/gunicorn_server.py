"""gunicorn, configured in code."""

import logging
import os
import socket
import struct
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from bot.queue.supervisor import die_with_parent
from gates.errors import UsageError

# A forge gives a whole delivery ten seconds, so one that is silent for half of that is dead.
_SILENCE_SECONDS = 5


def free_address(host: str, port: int) -> str:
    """As gunicorn wants it. Port 0 becomes one that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with --host or --port."
        ) from None
    return f"[{host}]:{port}" if family == socket.AF_INET6 else f"{host}:{port}"


class _ServiceLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages through our own log, which removes secrets."""

    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.WARNING
        self.error_log.setLevel(self.loglevel)
        self.error_log.propagate = True


def _prepare_worker(_arbiter: Any, worker: Any) -> None:
    die_with_parent(worker.ppid)
    # gunicorn has no setting for this. Each accepted connection inherits it from the listener.
    limit = struct.pack("ll", _SILENCE_SECONDS, 0)
    for listener in worker.sockets:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, limit)


def run_gunicorn(app: Flask, address: str) -> None:
    options = {
        "bind": address,
        "workers": 2,
        "worker_class": "gthread",
        "threads": 64,  # made as needed; a slow client holds one
        "graceful_timeout": 10,
        "logger_class": _ServiceLogger,
        "control_socket_disable": True,
        "post_fork": _prepare_worker,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                if name in self.cfg.settings:
                    self.cfg.set(name, value)

        def load(self) -> Flask:
            return app

    Server().run()
