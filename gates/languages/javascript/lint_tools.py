"""The formatters, linters and type checker that a package has set up, and their output."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gates.languages.javascript.environment import Environment
from gates.languages.javascript.manifest import inside, upwards
from gates.languages.javascript.tree import is_typescript


@dataclass(frozen=True)
class ToolMessage:
    path: str  # as the tool spells it
    line: int | None
    rule: str
    message: str


@dataclass(frozen=True)
class LintTool:
    tool: str
    folder: str
    check: Sequence[str]
    read: Callable[[str], Iterator[ToolMessage]]
    fix: Sequence[str] = ()
    takes_files: bool = True
    only_formats: bool = False


def _matching(pattern: str) -> Callable[[str], Iterator[ToolMessage]]:
    def read(output: str) -> Iterator[ToolMessage]:
        for match in re.finditer(pattern, output, re.M):
            found = match.groupdict()
            line = int(found["line"]) if found.get("line") else None
            message = found.get("message") or "It is not formatted."
            yield ToolMessage(found["path"], line, found.get("rule") or message, message)

    return read


def _eslint_json(*, strict: bool) -> Callable[[str], Iterator[ToolMessage]]:
    def read(output: str) -> Iterator[ToolMessage]:
        try:
            for file in json.JSONDecoder().raw_decode(output[output.index('[{"') :])[0]:
                for said in file["messages"]:
                    rule = said.get("ruleId")
                    if said["severity"] == 2 or (strict and rule):
                        text = f"{said['message']} ({rule})" if rule else str(said["message"])
                        yield ToolMessage(
                            str(file["filePath"]), int(said.get("line", 1)), str(rule), text
                        )
        except (ValueError, TypeError, KeyError, AttributeError):
            return

    return read


_PRETTIER = _matching(r"^\[warn\] (?P<path>.+\.\w+)$")
_BIOME = _matching(
    r"^::error title=(?P<rule>[^,]+),file=(?P<path>[^,]+),line=(?P<line>\d+).*?::(?P<message>.*)"
)
_STANDARD = _matching(
    r"^\s+(?P<path>/.+?):(?P<line>\d+):\d+: (?P<message>.*?(?:\((?P<rule>[\w/@-]+)\))?)$"
)
_TSC = _matching(r"^(?P<path>.+?)\((?P<line>\d+),\d+\): error (?P<message>TS\d+: .*)")


def find_checks(environment: Environment, path: str) -> list[LintTool]:
    """Those that apply to a test file, in the order in which their fixes should be made."""
    workspace = environment.project.workspace
    manifests = environment.manifests
    scripts = " ".join(text for m in manifests for text in m.table("scripts").values())

    def configured(pattern: str, key: str = "") -> str | None:
        """The nearest folder with such a file, or with that key in its package.json."""
        keyed = {manifest.folder for manifest in manifests if key in manifest.data}
        wanted = re.compile(pattern)
        holding = {
            posixpath.dirname(p) or "."
            for p in workspace.tracked
            if wanted.fullmatch(posixpath.basename(p))
        }
        return next((f for f in upwards(posixpath.dirname(path)) if f in keyed | holding), None)

    def scripted(name: str) -> str | None:
        runs = (
            m
            for m in manifests
            if re.search(rf"(?<![\w-]){name}(?![\w-])", " ".join(m.table("scripts").values()))
        )
        return next((manifest.folder for manifest in runs), None)

    checks = []
    for name in ("standard", "semistandard", "ts-standard"):
        if (program := environment.program(name)) and (folder := scripted(name)):
            checks.append(
                LintTool(name, folder, [program, "--verbose"], _STANDARD, [program, "--fix"])
            )
    read = _eslint_json(strict="--max-warnings" in scripts)
    if (program := environment.program("xo")) and (folder := scripted("xo")):
        checks.append(
            LintTool("xo", folder, [program, "--reporter=json"], read, [program, "--fix"])
        )
    folder = configured(r"\.eslintrc(\.\w+)?|eslint\.config\.\w+", "eslintConfig")
    if (program := environment.program("eslint")) and folder:
        folder = min(scripted("eslint") or folder, folder, key=len)
        checks.append(
            LintTool("eslint", folder, [program, "--format=json"], read, [program, "--fix"])
        )
    if (program := environment.program("@biomejs/biome")) and (
        folder := configured(r"biome\.jsonc?")
    ):
        asked = [program, "ci", "--reporter=github", "--no-errors-on-unmatched"]
        old = str(getattr(environment.module("@biomejs/biome"), "data", {}).get("version")) < "1.8"
        checks.append(
            LintTool(
                "biome", folder, asked, _BIOME, [program, "check", "--apply" if old else "--write"]
            )
        )
    folder = scripted("prettier") or configured(
        r"\.prettierrc(\.\w+)?|prettier\.config\.\w+", "prettier"
    )
    if (program := environment.program("prettier")) and folder:
        checks.append(
            LintTool(
                "prettier",
                folder,
                [program, "--check"],
                _PRETTIER,
                [program, "--write"],
                only_formats=True,
            )
        )
    folder = configured(r"tsconfig\.json")
    if (program := environment.program("typescript", "tsc")) and folder:
        settings = workspace.read(inside(folder, "tsconfig.json")) or b""
        if is_typescript(path) or re.search(rb'"checkJs"\s*:\s*true', settings):
            for_tests = (f"tsconfig.{kind}.json" for kind in ("test", "spec"))
            name = next(
                (n for n in for_tests if inside(folder, n) in workspace.tracked), "tsconfig.json"
            )
            asked = [
                program,
                "--project",
                name,
                "--noEmit",
                "--emitDeclarationOnly",
                "false",
                "--pretty",
                "false",
            ]
            checks.append(LintTool("tsc", folder, asked, _TSC, takes_files=False))
    return checks
