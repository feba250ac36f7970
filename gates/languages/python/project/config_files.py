"""The project's configuration files. One that is missing or malformed reads as empty."""

import posixpath
import tomllib
from collections.abc import Mapping
from typing import Any

import yaml

from gates.languages.python.project.files import dig, parse_ini, upwards
from gates.repo.workspace import Workspace

Table = Mapping[str, Any]


class ConfigFiles:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._parsed: dict[str, Table] = {}

    @property
    def paths(self) -> frozenset[str]:
        return self._workspace.tracked

    def text(self, path: str) -> str:
        return (self._workspace.read(path) or b"").decode("utf-8-sig", errors="replace")

    def table(self, path: str, *keys: str) -> Table | None:
        """A section of a TOML, YAML or INI file; None when there is no such section."""
        if path not in self.paths:
            return None
        if path not in self._parsed:
            self._parsed[path] = _parse(path, self.text(path))
        found = dig(self._parsed[path], *keys)
        return found if isinstance(found, dict) else None


def _parse(path: str, text: str) -> Table:
    try:
        if path.endswith(".toml"):
            return tomllib.loads(text)
        if path.endswith((".yaml", ".yml", ".json")):
            loaded = yaml.safe_load(text)
            return loaded if isinstance(loaded, dict) else {}
        return parse_ini(text)
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}


def listed(value: object) -> list[str]:
    """A setting that may be a list, or words in one string."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return value.replace(",", " ").split() if isinstance(value, str) else []


def folders_above(path: str) -> list[str]:
    """From the file's own folder up to the root, which is `.`."""
    return upwards(posixpath.dirname(path))


def is_within(path: str, folder: str) -> bool:
    return folder in ("", ".", path) or path.startswith(f"{folder}/")
