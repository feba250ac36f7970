"""Reading a repository's own settings, which may hold anything."""

import codecs
import configparser
import posixpath
import tomllib
from contextlib import suppress
from typing import Any

import yaml

from gates.errors import SetupError
from gates.repo.workspace import Workspace

Table = dict[str, Any]


class Files:
    """Records the files that it read, since they decide who may share a cached install."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.paths = workspace.tracked
        self.consulted: dict[str, bytes] = {}
        self._parsed: dict[str, Table] = {}

    def __contains__(self, path: str) -> bool:
        return path in self.paths

    def read(self, path: str) -> bytes:
        if path not in self.consulted and (content := self.workspace.read(path)) is not None:
            self.consulted[path] = content
        return self.consulted.get(path, b"")

    def text(self, path: str) -> str:
        content = self.read(path)
        # PowerShell writes `pip freeze > requirements.txt` as UTF-16.
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if wide else "utf-8-sig", "replace").replace("\r\n", "\n")

    def document(self, path: str) -> Table:
        """A TOML, YAML, JSON or INI file, as its name says. A missing one reads as empty."""
        if path not in self._parsed:
            is_toml = path.endswith((".toml", ".lock", "Pipfile"))
            try:
                if path.endswith((".yaml", ".yml", ".json")):
                    self._parsed[path] = table(yaml.safe_load(self.text(path)))
                else:
                    self._parsed[path] = (tomllib.loads if is_toml else parse_ini)(self.text(path))
            except (ValueError, RecursionError, yaml.YAMLError) as error:
                cause = f"it is not valid {'TOML' if is_toml else 'YAML'}: {error}"
                raise SetupError(f"Reading {path}", f"{cause}. Correct that file") from None
        return self._parsed[path]

    def section(self, path: str, *keys: str) -> Table | None:
        """None if the section is absent, or if the file is malformed and so configures nothing."""
        with suppress(SetupError):
            if path in self and isinstance(found := dig(self.document(path), *keys), dict):
                return found
        return None


def parse_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
    with suppress(configparser.Error, AttributeError):
        parser.read_string(text)
    return {
        name: {key: value for key, value in parser.items(name) if isinstance(value, str)}
        for name in parser.sections()
    }


def join(folder: str, *names: str) -> str:
    return posixpath.normpath(posixpath.join(folder, *names))


def upwards(folder: str) -> list[str]:
    """The folder and each one above it, ending with the root, `.`."""
    return ["."] if folder in ("", ".") else [folder, *upwards(posixpath.dirname(folder))]


def folders_above(path: str) -> list[str]:
    return upwards(posixpath.dirname(path))


def is_within(path: str, folder: str) -> bool:
    return folder in ("", ".", path) or path.startswith(f"{folder}/")


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *keys: str) -> Table:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def tables(value: object, *keys: str) -> list[Table]:
    found = dig(value, *keys)
    return list(filter(None, map(table, found if isinstance(found, list) else [found])))


def strings(value: object, *keys: str) -> list[str]:
    """A list's strings, or a string's lines."""
    found = dig(value, *keys)
    items = found.splitlines() if isinstance(found, str) else found
    if not isinstance(items, list | tuple):
        return []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def string(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def listed(value: object) -> list[str]:
    """A setting that may be a list, or words in one string."""
    return value.replace(",", " ").split() if isinstance(value, str) else strings(value)
