"""Which runner a package uses, and with which settings, as its test script shows."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gates.ci.choosing import NODE_MANAGERS
from gates.ci.commands import SimpleCommand
from gates.errors import SetupError
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.manifest import Manifest, inside, matches_glob
from gates.languages.javascript.roles import EXTENSIONS, is_named_as_test
from gates.languages.javascript.tree import is_typescript

NODE_TEST = "node:test"
_PROGRAMS = {"vitest": "vitest", "jest": "jest", "mocha": "mocha", "_mocha": "mocha"}
_PROGRAMS |= {"ts-mocha": "mocha", "borp": NODE_TEST}
_OTHER_RUNNERS = (
    *("ava", "tap", "tape", "jasmine", "karma", "uvu", "qunit", "lab", "react-scripts"),
    *("bun test", "deno test", "ng test"),
)
BUILDS = "build|tsc|babel|rollup|tsup|compile"
_CHECKS_OR_BUILDS = re.compile(rf"lint|prettier|check|\b(xo|standard|biome|tsd)\b|{BUILDS}")
_NODE_VALUE_FLAGS = frozenset(
    {"--require", "-r", "--import", "--loader", "--experimental-loader", "--conditions", "-C"}
)
# How a run is shown, measured or cut short. The second kind takes a value.
_DROPPED = re.compile(
    r"--(watch\w*|coverage.*|collect-?[cC]overage.*|bail|parallel|verbose|ci|run|ui|runInBand"
    r"|experimental-test-coverage|test|changed|onlyChanged|forbid-pending)(=.*)?|-[bip]"
)
_DROPPED_WITH_VALUE = re.compile(
    r"(--(reporters?|reporter-options?|maxWorkers|jobs|outputFile|shard)|-[ROj]"
    r"|--test-(reporter.*?|concurrency|coverage-\w+|timeout|isolation))(=.*)?"
)


@dataclass(frozen=True)
class TestScript:
    runner: str
    folder: str  # where it is run
    arguments: tuple[str, ...] = ()  # for node:test, only the places to look
    node_flags: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        start = ("node", *self.node_flags, "--test") if self.runner == NODE_TEST else (self.runner,)
        return shlex.join([*start, *self.arguments])

    def node_finds(self, path: str) -> bool:
        relative = posixpath.relpath(path, self.folder)
        if relative.startswith("../") or "node_modules/" in path or not path.endswith(EXTENSIONS):
            return False
        if any(matches_glob(pattern, relative) for pattern in self.arguments):
            return True
        within = [inside(self.folder, place) for place in self.arguments]
        if within and not any(place == "." or path.startswith(f"{place}/") for place in within):
            return False
        named = is_named_as_test(path) and ".spec." not in path and not path.endswith(".tst.ts")
        compiled = bool(self.node_flags) or not is_typescript(path)
        return compiled and (named or "test" in relative.split("/")[:-1])


def scripted(manifests: Sequence[Manifest]) -> TestScript | None:
    """Raises SetupError for a runner that is not supported."""
    for manifest in manifests:
        for words in _test_commands(manifest):
            if script := _read(words, manifest.folder):
                return script
        _refuse_other_runner(manifest)
    return None


def configured(command: str, manifest: Manifest) -> TestScript:
    """From `test_command`, which may call the package's scripts."""
    if script := _started_by(command, manifest):
        return script
    cause = "it runs none of mocha, jest, vitest and `node --test`. Name one of those"
    raise SetupError("Reading `test_command`", cause)


def called_by(command: SimpleCommand, manifests: Sequence[Manifest]) -> TestScript | None:
    """What a command of the CI runs, if that is in one of these packages."""
    here = next((each for each in manifests if each.folder == command.folder), None)
    return _started_by(shlex.join(command.words), here) if here else None


def generating_steps(manifest: Manifest) -> Iterator[str]:
    """What the test script does before its runner, but for checking and building."""
    scripts = manifest.table("scripts")
    for step in "&&".join(str(scripts.get(name, "")) for name in ("pretest", "test")).split("&&"):
        if _started_by(step, manifest):
            return
        said = " ".join(word for words in _commands_in(step, manifest) for word in words)
        if said and not _CHECKS_OR_BUILDS.search(f"{step} {said}"):
            yield step.strip()


def _commands_in(command: str, manifest: Manifest) -> Iterator[list[str]]:
    scripts = {**manifest.table("scripts"), "test_command": command}
    return Manifest(manifest.folder, {"scripts": scripts}).commands("test_command")


def _started_by(command: str, manifest: Manifest) -> TestScript | None:
    commands = _commands_in(command, manifest)
    return next(filter(None, (_read(words, manifest.folder) for words in commands)), None)


def runs_tests(command: SimpleCommand) -> bool:
    if command.program in NODE_MANAGERS:
        return any(re.match("t$|test|unit", word) for word in command.words[1:])
    return _read([*command.words], ".") is not None


def unscripted(environment: Environment) -> TestScript:
    for runner in ("vitest", "jest", "mocha"):
        asked = any(
            spec.partition("@")[0] == runner for spec in environment.project.options.dependencies
        )
        if asked or environment.declares(runner):
            return TestScript(runner, environment.package)
    workspace = environment.project.workspace
    tests = (path for path in workspace.tracked if is_named_as_test(path))
    if any(b"bun:test" in (workspace.read(path) or b"") for path in tests):
        raise _unsupported("bun test")
    if not any(is_typescript(file.path) for file in environment.project.sources):
        return TestScript(NODE_TEST, environment.package)
    if environment.module("tsx"):
        return TestScript(NODE_TEST, environment.package, node_flags=("--import", "tsx"))
    raise SetupError(
        "Finding the test runner",
        "package.json names none that runs TypeScript",
        config_line='dependencies = ["vitest"]',
    )


def _test_commands(manifest: Manifest) -> Iterator[list[str]]:
    others = sorted(name for name in manifest.table("scripts") if re.search("test|unit|spec", name))
    for name in (
        "test",
        "test:unit",
        "unit",
        *(n for n in others if not re.search("e2e|watch", n)),
    ):
        yield from manifest.commands(name)


def _refuse_other_runner(manifest: Manifest) -> None:
    words = {word for command in manifest.commands("test") for word in command}
    words |= {" ".join(command[:2]) for command in manifest.commands("test")}
    if other := next((name for name in _OTHER_RUNNERS if name in words), None):
        raise _unsupported(other)


def _unsupported(runner: str) -> SetupError:
    cause = f"the tests run with {runner}, and only mocha, jest, vitest and node:test are supported"
    return SetupError("Finding the test runner", cause)


def _read(words: list[str], folder: str) -> TestScript | None:
    names = [re.sub(r"\.[cm]?js$", "", posixpath.basename(word)) for word in words]
    node = next((i for i, name in enumerate(names) if name in ("node", "tsx")), None)
    start = next((i for i, name in enumerate(names) if name in _PROGRAMS), None)
    variables = dict(word.split("=", 1) for word in words if re.match(r"[A-Z_][A-Z_\d]*=", word))
    if node is not None and "--test" in words[node:]:
        flags, places = _split_node_arguments(_kept(words[node + 1 :]))
        loader = ("--import", "tsx") if names[node] == "tsx" else ()
        return TestScript(NODE_TEST, folder, places, (*loader, *flags), variables)
    if start is None:
        return None
    runner = _PROGRAMS[names[start]]
    if runner == NODE_TEST:
        return TestScript(runner, folder, variables=variables)
    arguments = [word for word in _kept(words[start + 1 :]) if word not in ("run", "watch", "--")]
    if names[start] == "ts-mocha":
        arguments = [
            "--require",
            "ts-node/register",
            *(a for a in arguments if "tsconfig" not in a),
        ]
    flags = tuple(words[node + 1 : start]) if node is not None and node < start else ()
    return TestScript(runner, folder, tuple(arguments), flags, variables)


def _kept(words: list[str]) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        if _DROPPED_WITH_VALUE.fullmatch(word):
            if "=" not in word:
                next(rest, None)
        elif not _DROPPED.fullmatch(word):
            kept.append(word)
    return kept


def _split_node_arguments(words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    is_flag = [
        w.startswith("-") or before in _NODE_VALUE_FLAGS
        for before, w in zip(["", *words], words, strict=False)
    ]
    marked = list(zip(words, is_flag, strict=True))
    return tuple(w for w, flag in marked if flag), tuple(w for w, flag in marked if not flag)
