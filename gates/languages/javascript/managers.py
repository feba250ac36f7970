"""Which package manager a repository uses, at which version, and how to ask it for an install."""

import re
from dataclasses import dataclass

from gates.errors import SetupError
from gates.languages.javascript.manifest import Manifest, inside
from gates.repo.workspace import Workspace

_PNPM_FOR_LOCK = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}
_YARN_FOR_LOCK = {"4": "2", "5": "3", "6": "3"}
_STILL_IN_PNPM = {
    "update_notifier",
    "engine_strict",
    "ignore_scripts",
    "store_dir",
    "package_import_method",
}
# For a project that implies only a major version. Refresh them from `npm view PACKAGE versions`.
_PINS = {
    "pnpm": {"6": "6.35.1", "7": "7.33.7", "8": "8.15.9", "10": "10.34.10"},
    "bun": {"1": "1.5.0"},
    "yarn": {"1": "1.22.22", "2": "2.4.2", "3": "3.8.7", "4": "4.19.0"},
}


@dataclass(frozen=True)
class Manager:
    name: str
    version: str  # a version or a range; empty for the machine's own npm
    locked: bool

    @property
    def is_berry(self) -> bool:
        return self.name == "yarn" and not re.match(r"\D*1\b", self.version)

    @property
    def package(self) -> str:
        version = _PINS.get(self.name, {}).get(self.version, self.version)
        return f"{'@yarnpkg/cli-dist' if self.is_berry else self.name}@{version}"

    @property
    def install(self) -> list[str]:
        if self.name == "npm":
            return ["npm", "ci" if self.locked else "install", "--include=dev"]
        if self.is_berry:
            return ["yarn", "install", "--immutable" if self.locked else "--no-immutable"]
        frozen = ["--frozen-lockfile"] if self.locked else []
        if self.name == "yarn":
            return ["yarn", "install", *frozen, "--non-interactive", "--ignore-engines"]
        if self.name == "bun":
            return ["bun", "install", *frozen, "--backend=copyfile"]
        return ["pnpm", "install", *(frozen or ["--no-frozen-lockfile"])]

    def variables(self, downloads: str, *, scripts: bool = True) -> dict[str, str]:
        settings = {"cache": f"{downloads}/npm", "audit": "false", "fund": "false"}
        settings |= {"update_notifier": "false", "engine_strict": "false"}
        settings |= {} if scripts else {"ignore_scripts": "true"}
        if self.name == "pnpm":
            # A hard link would let a later install's scripts change what is already cached.
            settings |= {"store_dir": f"{downloads}/pnpm", "package_import_method": "copy"}
            settings |= {"manage_package_manager_versions": "false"}
        variables = {f"npm_config_{name}": value for name, value in settings.items()}
        if self.name == "pnpm":
            # From version 11 on it reads only its own names, and one setting has a new one.
            own = {name: settings[name] for name in settings.keys() & _STILL_IN_PNPM}
            own |= {"pm_on_fail": "ignore"}
            variables |= {f"pnpm_config_{name}": own[name] for name in sorted(own)}
        elif self.name == "bun":
            variables["BUN_INSTALL_CACHE_DIR"] = f"{downloads}/bun"
        elif self.is_berry:
            variables |= {"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_TELEMETRY": "0"}
            variables |= {"YARN_GLOBAL_FOLDER": f"{downloads}/berry"}
            variables |= {} if scripts else {"YARN_ENABLE_SCRIPTS": "false"}
        elif self.name == "yarn":
            variables |= {"YARN_CACHE_FOLDER": f"{downloads}/yarn"}
            variables |= {} if scripts else {"YARN_IGNORE_SCRIPTS": "true"}
        return variables


def find_manager(workspace: Workspace, root: Manifest) -> Manager:
    def lock(*names: str) -> str:
        found = (workspace.read(inside(root.folder, name)) for name in names)
        return next((text[:400].decode(errors="replace") or " " for text in found if text), "")

    locks = {
        "pnpm": lock("pnpm-lock.yaml"),
        "yarn": lock("yarn.lock"),
        "npm": lock("npm-shrinkwrap.json", "package-lock.json"),
        "bun": lock("bun.lock", "bun.lockb"),
    }
    name, _, pin = str(root.data.get("packageManager", "")).partition("@")
    if name not in locks:
        is_pnpm_workspace = lock("pnpm-workspace.yaml")
        name = next((n for n in locks if locks[n]), "pnpm" if is_pnpm_workspace else "npm")
        pin = root.table("volta").get(name, "")
        if not pin and name == "pnpm":
            pin = _pnpm_for(locks[name])
        elif not pin and name == "bun":
            pin = "1"
        elif not pin and name == "yarn":
            written = re.search(r"__metadata:\s+version: (\d+)", locks[name])
            pin = _YARN_FOR_LOCK.get(written[1], "4") if written else "1"
    version = pin.partition("+")[0]
    if not re.fullmatch(r"(\d[\w.-]*)?", version):
        cause = f"`packageManager` must name a version of {name}, not {pin!r}. Correct it"
        raise SetupError("Reading package.json", cause)
    return Manager(name, version, locked=bool(locks[name]))


def _pnpm_for(lock: str) -> str:
    written = re.search(r"lockfileVersion: '?([\d.]+)", lock)
    return _PNPM_FOR_LOCK.get(written[1] if written else "", "10")
