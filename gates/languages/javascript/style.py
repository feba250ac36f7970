"""Formatting and linting test files with the project's own tools, inside the sandbox."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from gates.contract.language import LintProblem
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.lint_tools import LintTool, ToolMessage, find_checks
from gates.languages.javascript.manifest import inside
from gates.languages.javascript.suites import tests_by_name
from gates.languages.javascript.tree import parse
from gates.languages.javascript.writing.prune import prune
from gates.sandbox.command import TREE
from gates.sandbox.output import read_regular, temporary_folder
from gates.values import TestFile

_MAX_BYTES = 2 * 2**20
_FORMATTING_RULES = frozenset(
    {
        *("format", "prettier/prettier", "semi", "quotes", "indent", "comma-dangle", "eol-last"),
        *("space-before-function-paren", "object-curly-spacing", "linebreak-style"),
    }
)
_DECLARES_GLOBALS = re.compile(rb"(?m)^/\*\s*(eslint-env|globals?)\s.*\*/")


class Style:
    def __init__(
        self, environment: Environment, test_files: Sequence[str], notices: list[str]
    ) -> None:
        self._notices = notices
        self._environment, self._test_files = environment, test_files
        self._workspace = environment.project.workspace
        self._tolerated: dict[tuple[str, str], set[str]] = {}

    def format(self, files: Sequence[TestFile]) -> list[TestFile]:
        drafts = {file.path: self._draft(file) for file in files}
        contents = dict(drafts)
        for check, paths in self._checks(drafts):
            # A formatter that the existing tests do not follow would set the new ones apart.
            own = [p for p in paths if not (check.only_formats and self._broken_already(check, p))]
            if check.fix and own:
                contents |= self._fix(check, {path: contents[path] for path in own})
        return [
            TestFile(path=path, content=self._accept(path, draft, contents[path]))
            for path, draft in drafts.items()
        ]

    def lint(self, files: Sequence[TestFile]) -> list[LintProblem]:
        contents = {file.path: file.content for file in files}
        return [
            _problem(check, path, found)
            for check, paths in self._checks(contents)
            for path, found in self._findings(check, paths, contents)
            if found.rule not in self._broken_already(check, path)
        ]

    def _checks(self, contents: Mapping[str, bytes]) -> list[tuple[LintTool, list[str]]]:
        grouped: dict[tuple[str, str], tuple[LintTool, list[str]]] = {}
        for path in contents:
            for check in find_checks(self._environment, path):
                grouped.setdefault((check.tool, check.folder), (check, []))[1].append(path)
        return list(grouped.values())

    def _neighbour(self, path: str) -> str | None:
        """The file itself if it exists already, or else the test file that is most like it."""

        def likeness(other: str) -> tuple[bool, bool, int]:
            same_folder = posixpath.dirname(other) == posixpath.dirname(path)
            same_kind = posixpath.splitext(other)[1] == posixpath.splitext(path)[1]
            return same_kind, same_folder, len(posixpath.commonprefix([path, other]))

        if path in self._workspace.tracked:
            return path
        return max(self._test_files, key=likeness, default=None)

    def _draft(self, file: TestFile) -> bytes:
        source = parse(file.content, file.path)
        if file.path in self._workspace.tracked or source.error:
            return file.content
        content = prune(source, tests_by_name(source)).replace(b"\r\n", b"\n")
        neighbour = self._workspace.read(self._neighbour(file.path) or "") or b""
        declared = _DECLARES_GLOBALS.search(neighbour)
        if declared and not _DECLARES_GLOBALS.search(content):
            content = declared[0] + b"\n\n" + content
        return content.replace(b"\n", b"\r\n") if b"\r\n" in neighbour else content

    def _fix(self, check: LintTool, contents: Mapping[str, bytes]) -> dict[str, bytes]:
        names = [f"./{posixpath.relpath(path, check.folder)}" for path in contents]
        with temporary_folder() as out:
            copies = [shlex.join(["cp", name, f"{out}/{n}"]) for n, name in enumerate(names)]
            argv = [
                "/bin/sh",
                "-c",
                "; ".join(['"$@"', *copies]),
                "fix",
                "node",
                *check.fix,
                *names,
            ]
            self._environment.run(argv, cwd=check.folder, overlay=contents, writable=[out])
            fixed = {path: read_regular(out, str(n), _MAX_BYTES) for n, path in enumerate(contents)}
        return {path: content for path, content in fixed.items() if content}

    def _accept(self, path: str, draft: bytes, formatted: bytes) -> bytes:
        if original := self._workspace.read(path):
            formatted = _keep_existing(original, draft, formatted)
        before, after = parse(draft, path), parse(formatted, path)
        same_tests = list(tests_by_name(before)) == list(tests_by_name(after))
        return formatted if same_tests and not after.error else draft

    def _findings(
        self, check: LintTool, paths: Sequence[str], overlay: Mapping[str, bytes]
    ) -> list[tuple[str, ToolMessage]]:
        names = [f"./{posixpath.relpath(path, check.folder)}" for path in paths]
        argv = [
            "/bin/sh",
            "-c",
            'cd "$0" && pwd -P && cd "$OLDPWD" && exec "$@" 2>&1',
            TREE,
            "node",
        ]
        argv += [*check.check, *(names if check.takes_files else ())]
        done = self._environment.run(argv, cwd=check.folder, overlay=overlay, timeout=600)
        tree, _, output = done.stdout.decode(errors="replace").partition("\n")
        found = [
            (
                posixpath.relpath(f.path, tree)
                if f.path[:1] == "/"
                else inside(check.folder, f.path),
                f,
            )
            for f in check.read(output)
        ]
        notice = f"`{check.tool}` did not run to its end, so the tests were not checked with it."
        if not done.ok and not found and notice not in self._notices:
            self._notices.append(notice)
        return [(path, finding) for path, finding in found if path in paths]

    def _broken_already(self, check: LintTool, path: str) -> set[str]:
        """A rule that the existing tests break is not one that the project holds its tests to."""
        neighbour = self._neighbour(path)
        if neighbour is None:
            return set()
        if (key := (check.tool, neighbour)) not in self._tolerated:
            self._tolerated[key] = {f.rule for _, f in self._findings(check, [neighbour], {})}
        return self._tolerated[key]


def _problem(check: LintTool, path: str, found: ToolMessage) -> LintProblem:
    if check.only_formats or found.rule in _FORMATTING_RULES or "stylistic/" in found.rule:
        message = f"{check.tool}: {found.message}"
        return LintProblem(tool="format", path=path, line=found.line, message=message)
    return LintProblem(tool=check.tool, path=path, line=found.line, message=found.message)


def _keep_existing(original: bytes, draft: bytes, formatted: bytes) -> bytes:
    """Only those of the formatter's changes that lie wholly within the added lines."""
    old, lines, tidy = (text.splitlines(keepends=True) for text in (original, draft, formatted))
    remaining = iter(tidy)
    if all(line in remaining for line in old):
        return formatted
    matches = SequenceMatcher(None, old, lines, autojunk=False).get_matching_blocks()
    existing = {match.b + offset for match in matches for offset in range(match.size)}
    kept = []
    for _, start, end, tidy_start, tidy_end in SequenceMatcher(None, lines, tidy).get_opcodes():
        touched = range(start, end) if end > start else (start - 1, start)
        kept += tidy[tidy_start:tidy_end] if existing.isdisjoint(touched) else lines[start:end]
    return b"".join(kept)
