"""Failures that a person can act on."""


class ExplainedError(Exception):
    """Its text names the cause and the next step, and is shown as it is."""


class UsageError(ExplainedError):
    """Wrong arguments or settings."""


class SandboxError(ExplainedError):
    """There is no working sandbox on this machine."""


class LimitError(ExplainedError):
    """The change is past a stated limit."""


class SetupError(ExplainedError):
    """The repository's tests cannot be made to run."""

    def __init__(self, step: str, cause: str, *, output: str = "", config_line: str = "") -> None:
        self.step, self.cause, self.output, self.config_line = step, cause, output, config_line
        fix = f" Try this line in .testwright.toml: {config_line}" if config_line else ""
        super().__init__(f"{step} failed: {cause.rstrip('.')}.{fix}")
