"""What a forge can answer instead of doing as asked. No text here holds a credential."""

from gates.errors import ExplainedError


class ForgeError(ExplainedError):
    status: int | None = None  # of the forge's answer, where one caused this


class TransientError(ForgeError):
    """Worth another try later. A write may have happened all the same, so read back first."""

    def __init__(
        self, message: str, *, retry_after: float | None = None, operator_advice: str = ""
    ) -> None:
        super().__init__(message, operator_advice=operator_advice)
        self.retry_after = retry_after  # seconds, where the forge said so


class HeadMovedError(ForgeError):
    """The branch is no longer at the expected commit. Nothing was written."""


class RefusedError(ForgeError):
    """The forge's rules forbid this write. The text may quote the forge or a receive hook."""


class ProtectedBranchError(RefusedError):
    pass


class ForkError(RefusedError):
    """The branch is in another repository, where we never push."""


class PermanentError(ForgeError):
    """Trying again cannot help until someone changes a credential, permission or setting."""


class NotFoundError(PermanentError):
    pass


class CredentialError(PermanentError):
    """The forge did not accept the token or key."""
