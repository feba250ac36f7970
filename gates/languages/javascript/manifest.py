"""What a repository's package.json files say."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gates.errors import SetupError
from gates.languages.javascript.roles import LOCK_FILES
from gates.repo.patterns import glob_matches
from gates.repo.workspace import Workspace

_DEPENDENCY_KINDS = ("peerDependencies", "optionalDependencies", "dependencies", "devDependencies")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SCRIPT_RUNNERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2")


def inside(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def upwards(folder: str) -> Iterator[str]:
    while folder not in (".", ""):
        yield folder
        folder = posixpath.dirname(folder)
    yield "."


@dataclass(frozen=True)
class Manifest:
    folder: str
    data: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.data.get("name", ""))

    def table(self, key: str) -> dict[str, str]:
        value = self.data.get(key)
        return {name: str(text) for name, text in value.items()} if isinstance(value, dict) else {}

    @property
    def dependencies(self) -> dict[str, str]:
        return {name: spec for kind in _DEPENDENCY_KINDS for name, spec in self.table(kind).items()}

    def commands(self, script: str, seen: tuple[str, ...] = ()) -> Iterator[list[str]]:
        """The words of each command in a script, and in the scripts that it runs."""
        scripts = self.table("scripts")
        for words in _split(scripts.get(script, "") if script not in seen else ""):
            start = next((i for i, w in enumerate(words) if w in _MANAGERS + _SCRIPT_RUNNERS), None)
            asked = [] if start is None else [w.replace("*", ".*") for w in words[start + 1 :]]
            asked = [] if words[:2] == ["bun", "test"] else asked  # That is Bun's own runner.
            called = [n for w in asked for n in scripts if n == w or _is_matched(w, n)]
            for name in called:
                settings = [word for word in words[:start] if re.match(r"\w+=", word)]
                yield from ([*settings, *inner] for inner in self.commands(name, (*seen, script)))
            if not called:
                yield words


def _is_matched(pattern: str, script: str) -> bool:
    return pattern.endswith(".*") and script.startswith(pattern.removesuffix(".*").rstrip(".*"))


def _split(script: str) -> list[list[str]]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars="&|;>")
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip("&|;>"):
                commands[-1].append(word)
            else:
                commands.append([])
    except ValueError:
        return []
    return [words for words in commands if words]


def read_manifest(workspace: Workspace, folder: str) -> Manifest:
    path = inside(folder, "package.json")
    try:
        data = json.loads(workspace.read(path) or b"{}")
    except ValueError as error:
        raise SetupError(f"Reading {path}", f"it is not JSON ({error}). Correct it") from None
    return Manifest(folder, data if isinstance(data, dict) else {})


def package_of(workspace: Workspace, path: str) -> str:
    for folder in upwards(posixpath.dirname(path)):
        # A package.json may be there only to say which kind of module the folder holds.
        text = workspace.read(inside(folder, "package.json")) or b""
        if re.search(rb'"(name|scripts|dependencies|devDependencies)"', text):
            return folder
    return "."


def install_root(workspace: Workspace, package: str) -> str:
    """The folder with the lock file or the list of workspaces that covers the package."""
    for folder in upwards(package):
        if folder == package or is_member(workspace, folder, package):
            locked = any(inside(folder, name) in workspace.tracked for name in LOCK_FILES)
            if locked or folder != package:
                return folder
    return package


def is_member(workspace: Workspace, root: str, package: str) -> bool:
    listed = read_manifest(workspace, root).data.get("workspaces") or []
    patterns = listed.get("packages", []) if isinstance(listed, dict) else listed
    if text := workspace.read(inside(root, "pnpm-workspace.yaml")):
        patterns = read_yaml(text).get("packages") or []
    path = posixpath.relpath(package, root)
    wanted = [str(pattern) for pattern in patterns]
    excluded = any(matches_glob(p[1:], path) for p in wanted if p.startswith("!"))
    return not excluded and any(matches_glob(pattern, path) for pattern in wanted)


def members(workspace: Workspace, root: str) -> list[Manifest]:
    folders = sorted(
        posixpath.dirname(path) for path in workspace.tracked if path.endswith("/package.json")
    )
    own = [folder for folder in folders if folder != root and is_member(workspace, root, folder)]
    return [read_manifest(workspace, folder) for folder in (root, *own)]


def read_yaml(text: bytes) -> dict[str, Any]:
    import yaml

    try:
        data = yaml.safe_load(text)
    except yaml.YAMLError:
        return {}
    return data if isinstance(data, dict) else {}


def matches_glob(pattern: str, path: str) -> bool:
    """The whole path, where .gitignore's rules would also take a name at any depth or a folder."""
    pattern = posixpath.normpath(pattern)
    same_depth = "**" in pattern or pattern.count("/") == path.count("/")
    return same_depth and glob_matches(f"/{pattern}", path)
