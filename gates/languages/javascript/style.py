"""Formatting and linting test files with the project's own tools, inside the sandbox."""

import posixpath
import re
import shlex
import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cache

from gates.contract.language import LintProblem
from gates.languages.formatting import keep_existing
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.lint_tools import LintTool, ToolMessage, tools_for
from gates.languages.javascript.manifest import inside
from gates.languages.javascript.suites import tests_by_name
from gates.languages.javascript.tree import parse
from gates.languages.javascript.writing.prune import prune
from gates.languages.lint_cache import lint_cache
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
        self._filling_cache = threading.Lock()
        self._tools_for = cache(lambda path: tools_for(environment, path, self._notice))

    def format(self, files: Sequence[TestFile]) -> list[TestFile]:
        drafts = {file.path: self._draft(file) for file in files}
        contents = dict(drafts)
        for tool, paths in self._tools(drafts):
            # Skip a formatter that the existing tests ignore, so that the new ones match them.
            own = [p for p in paths if not (tool.only_formats and self._broken_already(tool, p))]
            if tool.fix and own:
                contents |= self._fix(tool, {path: contents[path] for path in own})
        return [
            TestFile(path=path, content=self._accept(path, draft, contents[path]))
            for path, draft in drafts.items()
        ]

    def warm_up(self, path: str) -> None:
        """Lets the type checker record the whole program, so that later checks are quick."""
        for tool in self._tools_for(path):
            if tool.cache_option:
                self._messages(tool, [path], {})

    def lint(self, files: Sequence[TestFile]) -> list[LintProblem]:
        contents = {file.path: file.content for file in files}
        return [
            _problem(tool, path, found)
            for tool, paths in self._tools(contents)
            for path, found in self._messages(tool, paths, contents)
            if found.rule not in self._broken_already(tool, path, contents[path])
        ]

    def _tools(self, contents: Mapping[str, bytes]) -> list[tuple[LintTool, list[str]]]:
        grouped: dict[tuple[str, ...], tuple[LintTool, list[str]]] = {}
        for path in contents:
            for tool in self._tools_for(path):
                grouped.setdefault((tool.folder, *tool.report), (tool, []))[1].append(path)
        return list(grouped.values())

    def _notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.append(text)

    def _neighbour(self, path: str) -> str | None:
        """The other test file that is most like it."""

        def likeness(other: str) -> tuple[bool, bool, int]:
            same_folder = posixpath.dirname(other) == posixpath.dirname(path)
            same_kind = posixpath.splitext(other)[1] == posixpath.splitext(path)[1]
            return same_kind, same_folder, len(posixpath.commonprefix([path, other]))

        return max(
            (other for other in self._test_files if other != path), key=likeness, default=None
        )

    def _draft(self, file: TestFile) -> bytes:
        source = parse(file.content, file.path).checked()
        if file.path in self._workspace.tracked:
            return file.content
        content = prune(source, tests_by_name(source)).replace(b"\r\n", b"\n")
        neighbour = self._workspace.read(self._neighbour(file.path) or "") or b""
        declared = _DECLARES_GLOBALS.search(neighbour)
        if declared and not _DECLARES_GLOBALS.search(content):
            content = declared[0] + b"\n\n" + content
        return content.replace(b"\n", b"\r\n") if b"\r\n" in neighbour else content

    def _fix(self, tool: LintTool, contents: Mapping[str, bytes]) -> dict[str, bytes]:
        names = [f"./{posixpath.relpath(path, tool.folder)}" for path in contents]
        with temporary_folder() as out:
            copies = [shlex.join(["cp", name, f"{out}/{n}"]) for n, name in enumerate(names)]
            script = "; ".join(['"$@"', *copies])
            argv = ["/bin/sh", "-c", script, "fix", "node", *tool.fix, *names]
            self._environment.run(argv, cwd=tool.folder, overlay=contents, writable=[out])
            fixed = {path: read_regular(out, str(n), _MAX_BYTES) for n, path in enumerate(contents)}
        return {path: content for path, content in fixed.items() if content}

    def _accept(self, path: str, draft: bytes, formatted: bytes) -> bytes:
        if original := self._workspace.read(path):
            # Latin-1 maps each byte to one character, so any encoding comes back unchanged.
            old, lines, tidy = (
                re.split(r"(?<=\n)", text.decode("latin-1"))
                for text in (original, draft, formatted)
            )
            formatted = "".join(keep_existing(old, lines, tidy)).encode("latin-1")
        before, after = parse(draft, path), parse(formatted, path)
        same_tests = list(tests_by_name(before)) == list(tests_by_name(after))
        return formatted if same_tests and not after.error else draft

    def _messages(
        self, tool: LintTool, paths: Sequence[str], overlay: Mapping[str, bytes]
    ) -> list[tuple[str, ToolMessage]]:
        names = [f"./{posixpath.relpath(path, tool.folder)}" for path in paths]
        # The first line of output is the tree's real path, which the tools put in their messages.
        script = 'cd "$0" && pwd -P && cd "$OLDPWD" && exec "$@" 2>&1'
        argv = ["/bin/sh", "-c", script, TREE, "node", *tool.report]
        argv += names if tool.takes_files else []
        lock = self._filling_cache if tool.cache_option else nullcontext()
        with lock, lint_cache(self._environment.project, tool.report) as folder:
            argv += [tool.cache_option, str(folder / "checked")] if tool.cache_option else []
            done = self._environment.run(
                argv, cwd=tool.folder, overlay=overlay, writable=[folder], timeout=600
            )
        tree, _, output = done.stdout.decode(errors="replace").partition("\n")
        found = [(_in_repository(m.path, tree, tool.folder), m) for m in tool.read(output)]
        if not done.ok and not found:
            self._notice(
                f"`{tool.name}` did not run to its end, so the tests were not checked with it."
            )
        return [(path, message) for path, message in found if path in paths]

    def _broken_already(self, tool: LintTool, path: str, content: bytes = b"") -> set[str]:
        """The rules that the existing tests break, which the project evidently does not enforce."""
        earlier = self._workspace.read(path)
        if earlier == content:  # The change's own tests are being judged, and excuse nothing.
            earlier = self._workspace.read_trusted(path)
        neighbour = path if earlier else self._neighbour(path)
        if neighbour is None:
            return set()
        if (key := (tool.name, neighbour)) not in self._tolerated:
            found = self._messages(tool, [neighbour], {path: earlier} if earlier else {})
            self._tolerated[key] = {message.rule for _, message in found}
        return self._tolerated[key]


def _in_repository(path: str, tree: str, folder: str) -> str:
    return posixpath.relpath(path, tree) if path.startswith("/") else inside(folder, path)


def _problem(tool: LintTool, path: str, found: ToolMessage) -> LintProblem:
    if tool.only_formats or found.rule in _FORMATTING_RULES or "stylistic/" in found.rule:
        message = f"{tool.name}: {found.message}"
        return LintProblem(tool="format", path=path, line=found.line, message=message)
    return LintProblem(tool=tool.name, path=path, line=found.line, message=found.message)
