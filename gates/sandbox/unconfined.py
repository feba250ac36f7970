"""`--no-sandbox`: a throwaway copy and a clean environment, but no isolation."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from gates.sandbox.command import Command, Completed
from gates.sandbox.indexes import IndexSettings
from gates.sandbox.output import temporary_folder, unlock_folders
from gates.sandbox.overlay import write_overlay
from gates.sandbox.process import run_process


class Unconfined:
    isolates = False

    def __init__(self, indexes: IndexSettings) -> None:
        self._indexes = indexes

    def run(self, command: Command) -> Completed:
        with temporary_folder() as folder, ExitStack() as cleanup:
            tree = command.tree
            if not command.keep_writes:
                tree = folder / "repo"
                shutil.copytree(command.tree, tree, symlinks=True, copy_function=_copy_regular)
            write_overlay(command.overlay, tree, modes_from=command.tree)
            home, tmp = folder / "home", folder / "tmp"
            home.mkdir()
            tmp.mkdir()
            defaults = {
                "PATH": os.environ.get("PATH", os.defpath),
                "HOME": str(home),
                "TMPDIR": str(tmp),
                "LANG": "C.UTF-8",
            }
            if command.network:
                defaults |= self._indexes.variables | self._indexes.proxy_variables
                write_overlay(self._indexes.home_files, home, modes_from=home)
            for written in (*command.writable, *([tree] if command.keep_writes else [])):
                cleanup.callback(unlock_folders, written)
            # Through a shell, a missing program or folder is a status, as it is in the sandbox.
            start = ["/bin/sh", "-c", 'cd "./$0" && exec "$@"', command.cwd]
            done = run_process(
                [*start, *command.arguments(str(tree))],
                env=command.variables(str(tree), defaults),
                cwd=tree,
                stdin=command.stdin,
                timeout=command.timeout,
            )
        return self._indexes.hide_secrets(done) if command.network else done


def _copy_regular(source: str, target: str) -> None:
    if Path(source).is_file():
        shutil.copy2(source, target)
