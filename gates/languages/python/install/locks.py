"""The versions that a lock file names. Its addresses are not used: the operator's index is."""

import json
import re
from collections import Counter
from contextlib import suppress

from packaging.utils import canonicalize_name

from gates.languages.python.project.files import (
    Files,
    join,
    string,
    strings,
    table,
    tables,
    upwards,
)

_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")


def find_lock(files: Files, folder: str) -> str:
    paths = (join(above, name) for above in upwards(folder) for name in _LOCK_FILES)
    return next((path for path in paths if path in files), "")


def locked_versions(files: Files, lock: str) -> list[str]:
    """As constraints. Slow on a large file, so call it only when installing."""
    if lock.endswith("Pipfile.lock"):
        return _pipenv(files.text(lock))
    document = files.document(lock)
    packages = tables(document, "package") or tables(document, "packages")
    distinct = {(string(package, "name"), string(package, "version")) for package in packages}
    versions = Counter(name for name, _ in distinct)
    pins = []
    for package in packages:
        name, version = string(package, "name"), string(package, "version")
        source = table(package, "source")
        from_index = not source or "registry" in source or source.get("type") == "legacy"
        if not (name and version and from_index) or {"git", "path", "vcs"} & package.keys():
            continue
        markers = [
            *strings(package, "resolution-markers"),
            *strings(package, "marker"),
            *strings(package, "markers"),
            *strings(list(table(package, "markers").values())),
        ]
        if versions[name] == 1:
            pins.append(f"{name}=={version}")
        else:
            pins += [f"{name}=={version}; {marker}" for marker in markers if "extra" not in marker]
    return pins


def locked_commits(files: Files, lock: str) -> dict[str, str]:
    """By package, the commit that a dependency on a git branch is locked to."""
    if lock.endswith("Pipfile.lock"):
        return {}
    commits = {}
    for package in tables(files.document(lock), "package"):
        source = table(package, "source")
        commit = string(source, "resolved_reference") or string(package, "revision")
        if commit := commit or string(source, "git").partition("#")[2]:
            commits[str(canonicalize_name(string(package, "name")))] = commit
    return commits


def locked_version(files: Files, lock: str, name: str) -> str:
    """One package's newest locked version, without parsing the file."""
    pattern = rf'"{re.escape(name)}"(?:\nversion = "|: \{{[^{{}}]*"version": "==)([^"]+)"'
    return str((re.findall(pattern, files.text(lock), re.IGNORECASE) or [""])[-1])


def _pipenv(text: str) -> list[str]:
    with suppress(ValueError):
        document = json.loads(text)
        packages = table(document, "develop") | table(document, "default")
        return [name + v for name, entry in packages.items() if (v := string(entry, "version"))]
    return []
