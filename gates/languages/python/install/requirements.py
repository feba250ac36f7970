"""Gathering lines of requirements into what an installer is given."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gates.languages.python.install.manifest import Manifest, read_manifest
from gates.languages.python.install.poetry import git_url
from gates.languages.python.project.files import Files, Table, is_within, join, string, tables
from gates.languages.python.project.packages import is_project

_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")
_PROJECT_ROOT = re.compile(r"(file:/*)?(\$\{PROJECT_ROOT}|\{root:uri})")
_PATH = re.compile(
    r"(?:[\w.-]+(?P<before>\[.*])?\s*@\s*(?=file:|\.))?(?:file:|(?=\.|[\w-]+/|[^\s:]+\.whl))"
    r"(?P<path>[^\[;#]+)(?P<after>\[[^]]*])?.*"
)
_PROJECT_FILES = ("/pyproject.toml", "/setup.py")
_ARCHIVES = (".whl", ".tar.gz", ".zip")
_NOT_MEMBERS = re.compile(
    r"(^|/)(tests?|testing|examples?|docs?|_?vendor(ed)?|third_party|templates?|fixtures)/"
)


def name_of(line: str) -> str:
    found = re.match(r"[\w.-]*", line)
    return canonicalize_name(found[0] if found else "")


def is_bare_address(line: str) -> bool:
    """Only a requirements file can hold one, since its package's name is not known."""
    return bool(re.match(r"[\w+]+://", line))


class Requirements:
    """Follows includes and the repository's own packages, leaving what comes from outside."""

    def __init__(self, files: Files, home: Manifest, above: Iterable[Manifest]) -> None:
        self._files, self._home = files, home
        self._context = [home, *above]
        self._followed: set[tuple[str, str]] = set()
        self.projects: dict[str, Manifest] = {}  # by folder
        self.constraints: list[str] = []
        self.indexes: dict[str, Table] = {}  # by name
        self.index_of: dict[str, str] = {}  # by package
        self.archives: dict[str, str] = {}  # by package, a file in the repository
        self.local_files: set[str] = set()
        self.missing: list[str] = []  # paths that are named but not there
        for manifest in self._context:
            for index in manifest.indexes:
                self._add_index(index, manifest.folder)

    def project(self, folder: str, extras: Iterable[str] = ()) -> list[str]:
        if folder not in self.projects:
            known = (manifest for manifest in self._context if manifest.folder == folder)
            self.projects[folder] = next(known, None) or read_manifest(self._files, folder)
        manifest, found = self.projects[folder], []
        for extra in ("", *map(canonicalize_name, extras)):
            if (folder, extra) not in self._followed:
                self._followed.add((folder, extra))
                lines = manifest.extras.get(extra, []) if extra else manifest.runtime
                found += self.expand(lines, manifest)
        return found

    def expand(self, lines: Iterable[str], manifest: Manifest, within: str = "") -> list[str]:
        """`within` is the folder of the file that holds the lines, if it is not the project's."""
        found = []
        for raw in lines:
            line = re.sub(r"(^|\s)#.*|\s--(hash|config-settings)[= ]\S+", "", raw).strip()
            line = _PROJECT_ROOT.sub("file:.", re.sub(r"^(-e|--editable)[\s=]*", "", line))
            if option := _OPTION.fullmatch(line):
                found += self._option(option[1], option[2], manifest, within or manifest.folder)
            elif path := _PATH.fullmatch(line):
                extras = re.findall(r"[\w.-]+", path["before"] or path["after"] or "")
                found += self._path(join(manifest.folder, path["path"].strip()), extras)
            elif line:
                found += self._named(line, manifest)
        return found

    def _option(self, option: str, value: str, manifest: Manifest, folder: str) -> list[str]:
        if option in ("-r", "--requirement", "-c", "--constraint"):
            path = join(folder, value)
            if (path, option) in self._followed:
                return []
            self._followed.add((path, option))
            lines = self._files.text(path).replace("\\\n", " ").splitlines()
            if "-c" not in option:
                return self.expand(lines, manifest, posixpath.dirname(path) or ".")
            pins = (re.match(r"[\w.-]+\s*[<>=!~][^#]*?(?=\s+--|\s*#|\s*$)", line) for line in lines)
            self.constraints += [pin[0] for pin in pins if pin]
        elif option in ("-i", "--index-url", "--extra-index-url", "-f", "--find-links"):
            form = "flat" if option in ("-f", "--find-links") else "simple"
            index = {"name": f"listed-{len(self.indexes)}", "url": value, "format": form}
            self._add_index(index, folder)
        return []

    def _add_index(self, index: Table, folder: str) -> None:
        url = _PROJECT_ROOT.sub(".", index["url"])
        # The public index needs no entry, and one would pass over the operator's mirror of it.
        if re.match(r"https?://pypi\.(python\.)?org/", url):
            return
        if "://" not in url:
            url = join(folder, url.removeprefix("file:"))
            self.local_files |= {p for p in self._files.workspace.tracked if is_within(p, url)}
        self.indexes.setdefault(index["name"], index | {"url": url})

    def _path(self, path: str, extras: Iterable[str]) -> list[str]:
        if path in self._files and path.endswith(_ARCHIVES):
            name = name_of(re.split(r"-\d", posixpath.basename(path))[0])
            self.archives[name] = path
            self.local_files.add(path)
            return [f"{name}[{','.join(extras)}]"]
        if path == self._home.folder or is_project(self._files.workspace, path):
            return self.project(path, extras)
        self.missing.append(path)
        return []

    def _named(self, line: str, manifest: Manifest) -> list[str]:
        if address := re.fullmatch(r"(\w+\+\w+://\S+?)[#&]egg=([\w.\[\],-]+)(\S*)", line):
            line = f"{address[2]} @ {address[1]}{address[3].replace('&', '#', 1)}"
        try:
            wanted = Requirement(line)
        except InvalidRequirement:
            return [line] if is_bare_address(line) else []
        name = canonicalize_name(wanted.name)
        for declarer in (manifest, *self._context):
            if name == declarer.name:
                return self.project(declarer.folder, wanted.extras)
            for source in tables(declarer.sources, name):
                if path := string(source, "path"):
                    return self._path(join(declarer.folder, path), wanted.extras)
                if url := git_url(source) or string(source, "url"):
                    return [str(Requirement(f"{name}[{','.join(wanted.extras)}] @ {url}"))]
                if string(source, "index") in self.indexes and "marker" not in source:
                    self.index_of[name] = source["index"]
        if name in self._members:
            return self.project(self._members[name], wanted.extras)
        return [str(wanted)]

    @cached_property
    def _members(self) -> dict[str, str]:
        """The repository's other packages, by name: a change may span several."""
        workspace = self._files.workspace
        members: dict[str, str] = {}
        for path in sorted(p for p in workspace.tracked if p.endswith(_PROJECT_FILES)):
            if not _NOT_MEMBERS.search(path):
                text = workspace.read(path) or b""
                if name := re.search(rb"""\bname\s*=\s*["']([\w.-]+)["']""", text):
                    members.setdefault(canonicalize_name(name[1].decode()), posixpath.dirname(path))
        return {name: path for name, path in members.items() if is_project(workspace, path)}
