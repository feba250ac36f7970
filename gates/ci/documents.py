"""The default branch's YAML files, whose parts may be of any type."""

from typing import Any

import yaml

from gates.repo.workspace import Workspace

_MOST_BYTES = 500_000


def read_text(workspace: Workspace, path: str) -> str:
    return (workspace.read_trusted(path) or b"")[:_MOST_BYTES].decode("utf-8-sig", "replace")


def read_yaml(workspace: Workspace, path: str) -> dict[str, Any]:
    """Every scalar stays text, since the version 3.10 is not the number 3.1.

    A file that does not parse is empty: the CI cannot have run it either.
    """
    try:
        documents = list(yaml.load_all(read_text(workspace, path), _TextLoader))
    except (yaml.YAMLError, RecursionError):
        return {}
    return mapping(documents[-1]) if documents else {}


class _TextLoader(yaml.SafeLoader):
    pass


for _kind in ("null", "bool", "int", "float", "timestamp", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)
# GitLab's `!reference [job, key]` is kept as a tuple, which nothing else in a document is.
_TextLoader.add_constructor("!reference", lambda loader, node: (*loader.construct_sequence(node),))  # type: ignore[arg-type]
_TextLoader.add_multi_constructor("!", lambda *_: "")


def mapping(value: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = mapping(value).get(key)
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def variables_in(value: object) -> dict[str, str]:
    """From a table, or from a list of `NAME=value`."""
    if isinstance(value, list):
        return dict(item.split("=", 1) for item in map(text, value) if "=" in item)
    return {
        str(name): given if isinstance(given, str) else text(mapping(given).get("value"))
        for name, given in mapping(value).items()
    }
