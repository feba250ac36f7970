"""Running an emitted patch with plain pytest, so that no part of the gates vouches for itself."""

import re
import sys
from pathlib import Path

from uv import find_uv_bin

from bot.operate.examples import Example, write_files
from gates.errors import SetupError
from gates.repo.git import git
from gates.sandbox.command import Command, Sandbox
from gates.sandbox.output import temporary_folder

_RESULT = re.compile(r"^(PASSED|FAILED|ERROR) ([^\s\[]+)", re.MULTILINE)


class Referee:
    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        """Installs pytest into `folder`. Raises SetupError."""
        self._sandbox, self._packages = sandbox, folder / "packages"
        self._packages.mkdir(parents=True)
        self._python, uv = Path(sys.executable).resolve(), Path(find_uv_bin())
        self._runtime = [Path(sys.base_prefix).resolve()]
        install = [str(uv), "pip", "install", "--python", str(self._python), "pytest"]
        with temporary_folder(folder) as tree:
            done = sandbox.run(
                Command(
                    [*install, "--target", str(self._packages)],
                    tree,
                    read_only=[uv, *self._runtime],
                    writable=[self._packages],
                    network=True,
                    timeout=600,
                )
            )
        if not done.ok:
            raise SetupError("Installing pytest", "uv did not finish", output=done.tail())

    def results(self, example: Example, patch: bytes, *, fixed: bool) -> dict[str, bool]:
        """By test id, whether every case of it passed."""
        with temporary_folder(self._packages.parent) as tree:
            write_files(tree, example.base | example.head if fixed else example.base)
            git(tree, "apply", stdin=patch, env={"GIT_CEILING_DIRECTORIES": str(tree.parent)})
            done = self._sandbox.run(
                Command(
                    [str(self._python), "-m", "pytest", "-rA", "--tb=no", "-p", "no:cacheprovider"],
                    tree,
                    read_only=[self._packages, *self._runtime],
                    env={"PYTHONPATH": str(self._packages)},
                )
            )
        passed: dict[str, bool] = {}
        for word, test in _RESULT.findall(done.stdout.decode(errors="replace")):
            passed[test] = passed.get(test, True) and word == "PASSED"
        return passed
