"""The formatters, linters and type checker that a package has set up, and their output."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gates.languages.javascript.environment import Environment
from gates.languages.javascript.manifest import upwards
from gates.languages.javascript.tree import is_typescript
from gates.languages.javascript.type_check import type_check_of


@dataclass(frozen=True)
class ToolMessage:
    path: str  # as the tool spells it
    line: int | None
    rule: str
    message: str


@dataclass(frozen=True)
class LintTool:
    name: str
    folder: str
    report: Sequence[str]
    read: Callable[[str], Iterator[ToolMessage]]
    fix: Sequence[str] = ()
    takes_files: bool = True
    only_formats: bool = False
    cache_option: str = ""  # names a file in which it keeps what it has checked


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
                        line = int(said.get("line", 1))
                        yield ToolMessage(str(file["filePath"]), line, str(rule), text)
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
_PRETTIER_SETTINGS = r"\.prettierrc(\.\w+)?|prettier\.config\.\w+"


def tools_for(
    environment: Environment, path: str, unchecked: Callable[[str], None]
) -> list[LintTool]:
    """Those that apply to a test file, in the order in which their fixes should be made."""
    workspace = environment.project.workspace
    manifests = environment.manifests
    scripts = {each.folder: " ".join(each.table("scripts").values()) for each in manifests}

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
        called = re.compile(rf"(?<![\w-]){name}(?![\w-])")
        return next((folder for folder, text in scripts.items() if called.search(text)), None)

    tools = []
    for name in ("standard", "semistandard", "ts-standard"):
        if (program := environment.program(name)) and (folder := scripted(name)):
            report = [program, "--verbose"]
            tools.append(LintTool(name, folder, report, _STANDARD, [program, "--fix"]))
    read = _eslint_json(strict="--max-warnings" in " ".join(scripts.values()))
    if (program := environment.program("xo")) and (folder := scripted("xo")):
        tools.append(LintTool("xo", folder, [program, "--reporter=json"], read, [program, "--fix"]))
    folder = configured(r"\.eslintrc(\.\w+)?|eslint\.config\.\w+", "eslintConfig")
    if (program := environment.program("eslint")) and folder:
        folder = min(scripted("eslint") or folder, folder, key=len)
        report = [program, "--format=json"]
        tools.append(LintTool("eslint", folder, report, read, [program, "--fix"]))
    folder = configured(r"biome\.jsonc?")
    if (program := environment.program("@biomejs/biome")) and folder:
        report = [program, "ci", "--reporter=github", "--no-errors-on-unmatched"]
        old = str(getattr(environment.module("@biomejs/biome"), "data", {}).get("version")) < "1.8"
        fix = [program, "check", "--apply" if old else "--write"]
        tools.append(LintTool("biome", folder, report, _BIOME, fix))
    folder = scripted("prettier") or configured(_PRETTIER_SETTINGS, "prettier")
    if (program := environment.program("prettier")) and folder:
        report, fix = [program, "--check"], [program, "--write"]
        tools.append(LintTool("prettier", folder, report, _PRETTIER, fix, only_formats=True))
    if (program := environment.program("typescript", "tsc")) and configured(r"tsconfig\.json"):
        arguments = type_check_of(environment, program, path)
        if arguments:
            report = [program, *arguments, "--pretty", "false"]
            version = str(getattr(environment.module("typescript"), "data", {}).get("version"))
            keeps = "--project" in arguments and not re.match(r"[0-3]\.", version)
            report += ["--incremental"] if keeps else []
            option = "--tsBuildInfoFile" if keeps else ""
            tools.append(LintTool("tsc", ".", report, _TSC, takes_files=False, cache_option=option))
        elif is_typescript(path):
            folder = posixpath.dirname(path) or "."
            unchecked(f"No tsconfig covers the tests in `{folder}`, so no type check was made.")
    return tools
