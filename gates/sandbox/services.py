"""Starting what a repository's tests need, in the same sandbox as they."""

from collections.abc import Sequence

from gates.errors import SetupError
from gates.sandbox.command import Completed

_FAILED = 97
_MARK = "testwright: the services command failed"
# Its output goes to a file, where a server that stays up cannot mix it with the tests' own.
_SCRIPT = f"""
log="$HOME/services.log"
sh -ec "$0" > "$log" 2>&1 < /dev/null || {{ cat "$log"; echo "{_MARK}"; exit {_FAILED}; }} >&2
exec "$@"
"""


def with_services(argv: Sequence[str], services: str) -> Sequence[str]:
    return ["/bin/sh", "-c", _SCRIPT, services, *argv] if services else argv


def check_services(done: Completed, *, own: bool = True) -> None:
    """`own` says that the command was the repository's, and not ours."""
    if done.status == _FAILED and done.stderr.rstrip().endswith(_MARK.encode()):
        raise SetupError(
            "Starting the services",
            "the `services` command of .testwright.toml must start them in the background, wait "
            "until they are ready, and end with status 0"
            if own
            else "a server that started before did not start again. Run the review again",
            output=done.tail().removesuffix(_MARK).strip(),
        )
