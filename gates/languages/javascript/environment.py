"""A JavaScript package, once its dependencies are installed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gates.ci.choosing import TestJob
from gates.contract.language import Project
from gates.languages.javascript.install import Installed
from gates.languages.javascript.manifest import Manifest, inside, read_manifest, upwards
from gates.languages.servers.running import Servers
from gates.sandbox.command import TREE, Command, Completed
from gates.sandbox.output import read_regular
from gates.values import Overlay


@dataclass(frozen=True)
class Environment:
    project: Project
    package: str  # owns the changed files
    root: str  # where the dependencies were installed
    installed: Installed
    ci_job: TestJob | None = None

    @cached_property
    def servers(self) -> Servers:
        return Servers(self.project, self.ci_job, self._command({}))

    @property
    def manifests(self) -> list[Manifest]:
        """The package's own, then its workspace's."""
        folders = dict.fromkeys((self.package, self.root))
        return [read_manifest(self.project.workspace, folder) for folder in folders]

    def module(self, name: str) -> Manifest | None:
        """An installed package, with its place in the tree."""
        tree = self.project.workspace.tree
        for folder in upwards(self.package):
            place = inside(folder, f"node_modules/{name}")
            real = (tree / place).resolve()
            if any(real.is_relative_to(own.resolve()) for own in (tree, *self.installed.folders)):
                try:
                    return Manifest(
                        place, dict(json.loads(read_regular(real, "package.json", 10**6) or b""))
                    )
                except (ValueError, TypeError):
                    continue
        return None

    def program(self, package: str, name: str = "") -> str | None:
        """The script behind a package's command."""
        module = self.module(package)
        if not module:
            return None
        scripts = module.table("bin")
        script = (
            scripts.get(name or package.rpartition("/")[2]) if scripts else module.data.get("bin")
        )
        return f"{TREE}/{inside(module.folder, str(script))}" if script else None

    def declares(self, name: str) -> bool:
        return any(name in manifest.dependencies for manifest in self.manifests)

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        overlay: Overlay | None = None,
        read_only: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        timeout: float = 300,
        installing: bool = False,
        services: bool = False,
        on_base: bool = False,
    ) -> Completed:
        """Only a step that is `installing` has a network, and changes the tree for later ones."""
        like = self._command(env or {})
        command = replace(
            like,
            argv=argv,
            cwd=cwd,
            overlay=overlay or {},
            keep_writes=installing,
            network=installing,
            read_only=(*like.read_only, *read_only),
            writable=writable,
            timeout=timeout,
        )
        if services:
            return self.servers.run(command, on_base=on_base)
        return self.project.sandbox.run(command)

    def _command(self, env: Mapping[str, str]) -> Command:
        own = [f"{TREE}/{inside(folder, 'node_modules/.bin')}" for folder in upwards(self.package)]
        variables = {"CI": "1", "NO_COLOR": "1", "npm_config_update_notifier": "false"}
        # Otherwise pnpm 11 installs again before each script, into packages that are read-only.
        variables["pnpm_config_verify_deps_before_run"] = "false"
        variables |= self.ci_job.variables if self.ci_job else {}
        variables |= {"PATH": ":".join([*map(str, self.installed.programs), *own])}
        return Command(
            argv=(),
            tree=self.project.workspace.tree,
            read_only=self.installed.folders,
            env={**variables, **env, **self.project.options.env},
            memory_mb=3072,
        )
