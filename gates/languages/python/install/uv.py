"""Running uv as an install step."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from uv import find_uv_bin

from gates.contract.language import Project
from gates.sandbox.cache import Cache, Reach
from gates.sandbox.command import Command, Completed
from gates.sandbox.output import temporary_folder

INSTALL_SECONDS = 900
INSTALL_MEMORY_MB = 4096
_NETWORK_TROUBLE = re.compile(
    r"Failed to (fetch|download)(?! and build)|error sending request|Request failed after"
)


class Uv:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.cache = Cache(project.cache, project.workspace)
        self.program = Path(find_uv_bin()).resolve()

    def run(
        self,
        arguments: Sequence[str],
        *,
        writable: Sequence[Path],
        read_only: Sequence[Path] = (),
        tree: Path | None = None,
        downloads: Reach | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        """Without a `tree` it sees no repository, and without `downloads` it keeps none."""
        with ExitStack() as cleanup:
            scratch = self.project.workspace.scratch
            kept = self.cache.downloads("uv", downloads) if downloads else temporary_folder(scratch)
            cache = cleanup.enter_context(kept)
            command = Command(
                [str(self.program), "--no-progress", *arguments],
                tree or cleanup.enter_context(temporary_folder(scratch)),
                keep_writes=True,
                read_only=[self.program, *read_only],
                writable=[cache, *writable],
                env={"UV_CACHE_DIR": str(cache), "UV_LINK_MODE": "copy", **(env or {})},
                network=True,
                timeout=INSTALL_SECONDS,
                memory_mb=INSTALL_MEMORY_MB,
            )
            return self.project.sandbox.run(command)


def trouble(done: Completed) -> str:
    """Why an install failed, when the cause is not in the repository and may pass."""
    if done.timed_out:
        return f"it took more than {INSTALL_SECONDS // 60} minutes"
    if _NETWORK_TROUBLE.search(done.tail(20_000)):
        return (
            "a package could not be downloaded. Try again; if it persists, the operator should "
            "check the index and certificate settings, and TESTWRIGHT_INSTALL_ALLOW_HOSTS"
        )
    return ""
