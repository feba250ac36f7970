"""The service's log: one JSON object a line on standard error, with secrets removed."""

import logging
import os
import sys
from contextlib import suppress

import structlog
from structlog.typing import Processor

from bot.runs.redact import Redactor
from bot.settings import Settings
from bot.values.recorder import Event


def configure_logging(settings: Settings) -> None:
    """Also takes in what libraries log, and the traceback of an uncaught exception."""
    redactor = Redactor(settings.secrets())
    context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*context, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=context,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
                # Last, so that it also sees what an object's repr gives away.
                lambda _logger, _method, line: redactor.text(str(line)),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda *failure: logging.getLogger().critical("crashed", exc_info=failure)


def log_event(event: Event) -> None:
    """A `Recorder` listener."""
    fields = {key: value for key, value in event.items() if key not in ("event", "time")}
    structlog.get_logger("run").info(str(event["event"]), **fields)


class RelayedOutput:
    """Another program's plain lines, as lines of our log. It needs no thread, since we fork."""

    def __init__(self, name: str) -> None:
        self._log, self._unfinished = structlog.get_logger(name), b""
        self._reading, self._writing = os.pipe()
        os.set_blocking(self._reading, False)

    def become(self, command: list[str]) -> None:
        """Replaces this process with the program, which gets no environment."""
        for stream in (1, 2):
            os.dup2(self._writing, stream)
        os.execve(command[0], command, {})

    def relay(self) -> None:
        with suppress(BlockingIOError):
            output = self._unfinished + os.read(self._reading, 1 << 20)
            *lines, self._unfinished = output.split(b"\n")
            for line in filter(None, map(bytes.strip, lines)):
                self._log.warning("output", text=line.decode(errors="replace"))
