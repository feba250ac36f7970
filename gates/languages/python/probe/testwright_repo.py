"""Tells the repository's source files from its tests, and both from other code."""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path

from testwright_processes import Json


class RepoFiles:
    def __init__(self, job: Json, session: Json) -> None:
        self.root = Path(job["root"])
        self.test_files = set(session["test_files"])
        self.changed = {path: lines for path, lines in session["watch"].items() if lines}
        self.on_base = session["on_base"]
        self._test_path = re.compile(job["test_path"])
        self._known: dict[str, str | None] = {}
        self._temp = tempfile.gettempdir()
        self._home = str(Path.home())

    def relative(self, filename: str) -> str | None:
        """The path in the repository, or None for a file outside it."""
        if filename not in self._known:
            path, prefix = os.path.normpath(filename), f"{self.root}/"
            inside = path.startswith(prefix) and "/site-packages/" not in path
            self._known[filename] = path[len(prefix) :] if inside else None
        return self._known[filename]

    def is_test(self, filename: str) -> bool:
        path = self.relative(filename)
        if path is None or path in self.changed:
            return False
        return path in self.test_files or bool(self._test_path.search(path))

    def is_source(self, filename: str) -> bool:
        return self.relative(filename) is not None and not self.is_test(filename)

    def scrub(self, text: str) -> str:
        """Removes the paths and addresses that differ from run to run."""
        text = text.replace(f"{self.root}/", "").replace(f"{self._home}/", "~/")
        text = text.replace(f"{self._temp}/", "$TMPDIR/")
        text = re.sub(r"\$TMPDIR/tmp\w{8}", "$TMPDIR/tmp…", text)
        text = re.sub(r"[^\s'\"(]*/(site-packages|lib/python3\.\d+)/", "", text)
        return re.sub(r"0x[0-9a-fA-F]{6,}|(?<=id=')\d+", "…", text)
