"""Failures that a person can act on."""


class ExplainedError(Exception):
    """Its text names the cause and the next step, and is shown as it is.

    A step that only the operator can take is kept apart, since a pull request's author is not
    shown it.
    """

    def __init__(self, message: str = "", *, operator_advice: str = "") -> None:
        self.for_author, self.operator_advice = message, operator_advice
        super().__init__(f"{message} {operator_advice}".strip())


class UsageError(ExplainedError):
    """Wrong arguments or settings."""


class SandboxError(ExplainedError):
    """There is no working sandbox on this machine."""


class LimitError(ExplainedError):
    """The change is past a stated limit."""


class OutageError(ExplainedError):
    """A service that the run needs is down for now, so the same run is worth repeating later."""


class SpendingCapError(LimitError):
    """A cap on a day's or a month's spending is reached, and lifts by itself."""


class DeadlineError(LimitError):
    """The time for this part of the run is up."""


class SetupError(ExplainedError):
    """The repository's tests cannot be made to run."""

    def __init__(self, step: str, cause: str, *, output: str = "", config_line: str = "") -> None:
        self.step, self.cause, self.output, self.config_line = step, cause, output, config_line
        fix = f" Try this line in .testwright.toml: {config_line}" if config_line else ""
        super().__init__(f"{step} failed: {cause.rstrip('.')}.{fix}")
