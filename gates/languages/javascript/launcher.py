"""Starting the project's own runner once, with the probe beside it."""

import json
import posixpath
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from gates.errors import SetupError
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.events import Events
from gates.languages.javascript.manifest import inside
from gates.languages.javascript.script import NODE_TEST, TestScript
from gates.sandbox.command import TREE, Completed
from gates.sandbox.output import read_regular, temporary_folder
from gates.values import Overlay

_PROBE = Path(__file__).with_name("probe")
_VITEST_FILES = ("vitest-main.mjs", "vitest-setup.mjs")
_MAX_EVENTS = 64 * 2**20
_LOAD_SECONDS = 120
_BUILD_FIRST = 'sh -ec "$0" >&2 && exec "$@"'
_JEST_VALUE_FLAGS = re.compile(
    r"-c|--(config|env|rootDir|roots|preset|\w*[pP]rojects|test[A-Z]\w+|setup\w+)"
)


@dataclass(frozen=True)
class Launch:
    files: Sequence[str] = ()
    overlay: Overlay = field(default_factory=dict)
    plan: Mapping[str, object] = field(default_factory=dict)  # see probe/recorder.cjs
    timezone: str = "UTC"
    as_configured: bool = False
    timeout: float = 300


class Launcher:
    def __init__(self, environment: Environment, script: TestScript) -> None:
        self.environment, self.script = environment, script
        self.build = ""  # a command that must follow every edit to the source
        self.transpile_only = True
        folder = Path(tempfile.mkdtemp(dir=environment.project.workspace.scratch)).resolve()
        self._probe, self._cache = folder / "probe", folder / "cache"
        shutil.copytree(_PROBE, self._probe)
        self._cache.mkdir()

    @property
    def files_share_a_process(self) -> bool:
        return self.script.runner != NODE_TEST

    @property
    def transpiles_typescript(self) -> bool:
        """With a compiler that, left to itself, would read the whole program first."""
        return self.transpile_only and any(map(self.environment.declares, ("ts-jest", "ts-node")))

    def launch(self, launch: Launch) -> Events:
        with temporary_folder() as folder:
            plan = {
                "files": launch.files,
                "sites": {},
                "support": [],
                "sources": [],
                "events": str(folder / "events"),
                "startSeconds": _LOAD_SECONDS,
                "asConfigured": launch.as_configured,
                **launch.plan,
            }
            if self.script.runner == "jest":
                plan["jestRunner"] = self._jest_settings[0].get("testRunner")
            (folder / "plan.json").write_text(json.dumps(plan))
            variables = {"TESTWRIGHT_PLAN": str(folder / "plan.json"), "TZ": launch.timezone}
            if not launch.as_configured:
                variables |= {"TS_NODE_TRANSPILE_ONLY": "true"} if self.transpile_only else {}
            overlay = {**launch.overlay, **self._own_files}
            done = self._run(
                self._argv(launch),
                overlay,
                variables,
                [folder],
                launch.timeout,
                bool(launch.plan.get("onBase")),
            )
            events = Events(timed_out=done.timed_out, seconds=done.seconds)
            events.read(read_regular(folder, "events", _MAX_EVENTS) or b"")
        if not done.ok:
            events.failure = gist(done)
        return events

    def run_plainly(self, paths: Sequence[str], overlay: Overlay, timeout: float) -> Completed:
        """The runner with the script's own arguments, and nothing of ours."""
        script, further = self.script, self.environment.project.options.test_args
        node = ["node", *script.node_flags]
        files = [f"./{posixpath.relpath(path, script.folder)}" for path in paths]
        if script.runner == NODE_TEST:
            argv = [*node, *further, "--test", *files]
        elif script.runner == "jest":
            own = ["--watchman=false", f"--cacheDirectory={self._cache / 'jest'}"]
            argv = [*self._jest(_flags_only(script.arguments)), *own, "--runTestsByPath", *files]
        else:
            once = ["run"] if script.runner == "vitest" else []
            argv = [*node, self._program, *once, *files, *script.arguments, *further]
        return self._run(argv, overlay, {}, [], timeout)

    def list_files(self) -> list[str]:
        """All that the runner would load, helpers among them."""
        tracked = self.environment.project.workspace.tracked
        if self.script.runner == NODE_TEST:
            return sorted(path for path in tracked if self.script.node_finds(path))
        if self.script.runner == "jest":
            found = self._ask_jest("--listTests", "--json")
            return sorted(set(map(str, found)) & tracked)
        events = self.launch(Launch(plan={"list": True}, as_configured=True))
        if events.listed is None and not re.search("No test files found", events.failure):
            raise self._cannot_start(events.failure)
        return [path for path in dict.fromkeys(events.listed or ()) if path in tracked]

    def _run(
        self,
        argv: Sequence[str],
        overlay: Overlay,
        variables: Mapping[str, str],
        writable: Sequence[Path],
        timeout: float,
        on_base: bool = False,
    ) -> Completed:
        if self.build:
            argv = ["/bin/sh", "-c", _BUILD_FIRST, self.build, *argv]
        own = {"TESTWRIGHT_ROOT": TREE, "TESTWRIGHT_PROBE": str(self._probe)}
        own["NODE_COMPILE_CACHE"] = str(self._cache / "node")
        return self.environment.run(
            argv,
            cwd=self.script.folder,
            overlay=overlay,
            read_only=[self._probe],
            writable=[self._cache, *writable],
            env={**own, **self.script.variables, **variables},
            timeout=timeout,
            services=True,
            on_base=on_base,
        )

    @cached_property
    def _own_files(self) -> dict[str, bytes]:
        names = _VITEST_FILES if self.script.runner == "vitest" else ()
        folder = inside(self.script.folder, ".testwright")
        return {f"{folder}/{name}": (_PROBE / name).read_bytes() for name in names}

    def _argv(self, launch: Launch) -> list[str]:
        script, further = self.script, self.environment.project.options.test_args
        node = ["node", *script.node_flags]
        files = [f"./{posixpath.relpath(path, script.folder)}" for path in launch.files]
        if script.runner == NODE_TEST:
            return [*node, *further, "--require", str(self._probe / "node.cjs"), *files]
        if script.runner == "vitest":
            return [*node, f".testwright/{_VITEST_FILES[0]}", *script.arguments, *further]
        if script.runner == "jest":
            own = ["--runInBand", "--ci", "--forceExit", "--coverage=false", "--watchman=false"]
            own += ["--bail=0", "--silent", f"--cacheDirectory={self._cache / 'jest'}"]
            own += [f"--testRunner={self._probe / 'jest.cjs'}"]
            own += (
                self._without_type_checks
                if self.transpile_only and not launch.as_configured
                else []
            )
            return [*self._jest(_flags_only(script.arguments)), *own, "--runTestsByPath", *files]
        own = ["--require", str(self._probe / "mocha.cjs"), "--no-parallel", "--full-trace"]
        # As configured, only the project's own patterns may find the files.
        named = [] if launch.as_configured else files
        return [*node, self._program, *named, *script.arguments, *further, *own]

    @property
    def _program(self) -> str:
        runner = self.script.runner
        if program := self.environment.program(runner):
            return program
        cause = "package.json does not list it among the dependencies"
        raise SetupError(f"Starting {runner}", cause, config_line=f'dependencies = ["{runner}"]')

    def _jest(self, arguments: Sequence[str]) -> list[str]:
        further = self.environment.project.options.test_args
        return ["node", *self.script.node_flags, self._program, *arguments, *further]

    def _ask_jest(self, *question: str) -> Any:
        """With each path made relative to the repository."""
        argv = [*self._jest(self.script.arguments), "--watchman=false", *question]
        done = self._run(
            ["/bin/sh", "-c", 'cd "$0" && pwd -P && cd "$OLDPWD" && exec "$@"', TREE, *argv],
            {},
            {},
            [],
            300,
        )
        tree, _, answer = done.stdout.decode(errors="replace").partition("\n")
        start = re.search(r"^[\[{]", answer, re.M)
        try:
            text = answer[start.start() if start else 0 :].replace(f'"{tree}/', '"')
            return json.JSONDecoder().raw_decode(text)[0]
        except ValueError:
            raise self._cannot_start(gist(done)) from None

    @cached_property
    def _jest_settings(self) -> list[dict[str, Any]]:
        return list(self._ask_jest("--showConfig")["configs"])

    @cached_property
    def _without_type_checks(self) -> list[str]:
        """ts-jest otherwise loads the whole program's types at each start, which takes seconds."""
        settings, *other_projects = self._jest_settings
        transforms = settings.get("transform") or []
        ts_jest = self.environment.module("ts-jest")
        if other_projects or not ts_jest or not any("ts-jest" in t[1] for t in transforms):
            return []
        quick = {"isolatedModules": True, "diagnostics": False}
        if int(str(ts_jest.data.get("version")).partition(".")[0]) < 29:
            own = settings.get("globals") or {}
            return ["--globals=" + json.dumps(own | {"ts-jest": own.get("ts-jest", {}) | quick})]
        inherited = (settings.get("globals") or {}).get("ts-jest", {})
        table = {
            pattern: [_rooted(path), inherited | options | quick if "ts-jest" in path else options]
            for pattern, path, options in transforms
        }
        return ["--transform=" + json.dumps(table)]

    def _cannot_start(self, output: str) -> SetupError:
        step, manager = f"Starting {self.script.runner}", self.environment.installed.manager
        vitest = self.environment.module("vitest") if self.script.runner == "vitest" else None
        if vitest and re.match(r"0\.|1\.[012]\.", version := str(vitest.data.get("version"))):
            return SetupError(
                step,
                f"this is version {version}, and 1.3 is the oldest that is supported. Upgrade it",
            )
        if "build" not in self.environment.manifests[0].table("scripts"):
            cause = "it stopped before it ran a test. Make that work in a fresh clone"
            return SetupError(step, cause, output=output)
        return SetupError(
            step,
            "it stopped before it ran a test. If something must be built first, name the command",
            output=output,
            config_line=f'setup = "{manager.name} run build"',
        )


def _rooted(path: str) -> str:
    return path if path.startswith("/") else f"{TREE}/{path}"


def _flags_only(arguments: Sequence[str]) -> list[str]:
    """Jest would take the script's patterns for further files to run."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [
        word for before, word in pairs if word[:1] == "-" or _JEST_VALUE_FLAGS.fullmatch(before)
    ]


def gist(done: Completed) -> str:
    output = (done.stderr.strip() or done.stdout).decode(errors="replace")
    lines = [line for line in output.splitlines() if line.strip() and not re.match(r"\s+at ", line)]
    return "\n".join(lines)[-1500:] or f"the process ended with status {done.status}"
