"""gunicorn, configured in code."""

import logging
import os
import socket
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from bot.queue.supervisor import die_with_parent
from gates.errors import UsageError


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


def run_gunicorn(app: Flask, address: str) -> None:
    options = {
        "bind": address,
        "workers": 2,
        "worker_class": "gthread",
        "threads": 8,
        "graceful_timeout": 10,
        "logger_class": _ServiceLogger,
        "control_socket_disable": True,
        "post_fork": lambda _arbiter, worker: die_with_parent(worker.ppid),
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                if name in self.cfg.settings:
                    self.cfg.set(name, value)

        def load(self) -> Flask:
            return app

    Server().run()
