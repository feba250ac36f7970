"""Installing a repository's dependencies once, and linking them into each copy of it.

The install sees only the files that declare dependencies, so what it builds can be shared. The
tree gets a node_modules of links into that, except for workspaces, which link to its own folders.
"""

import json
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gates.contract.language import Project
from gates.errors import SetupError
from gates.languages.javascript.managers import Manager, find_manager
from gates.languages.javascript.manifest import Manifest, inside, members
from gates.languages.javascript.roles import LOCK_FILES
from gates.languages.javascript.runtime import Node
from gates.sandbox.cache import Cache, Reach
from gates.sandbox.command import Command, Completed
from gates.sandbox.output import read_regular, remove_folder
from gates.sandbox.overlay import write_overlay

_LAYOUT = 1
_SETTINGS = (
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pnpm-workspace.yaml",
    ".pnpmfile.cjs",
    "bunfig.toml",
)
_SETTINGS_FOLDERS = (".yarn", "patches")
_NOTES = "notes.json"
_INSTALL_SECONDS = 1200


@dataclass(frozen=True)
class Installed:
    folders: tuple[Path, ...]  # to be shown read-only
    programs: tuple[Path, ...]  # to be put on the PATH
    manager: Manager
    node: Node
    notices: tuple[str, ...]


def install(project: Project, root: str, package: str, node: Node) -> Installed:
    """`package` is the folder in which the tests run."""
    workspace = project.workspace
    manifests = members(workspace, root)
    manager = find_manager(workspace, manifests[0])
    if own := _developers_own(project, root):
        _link_all(own, workspace.tree, manifests, copy=False)
        folders = [own / inside(m.folder, "node_modules") for m in manifests]
        shown = (*(path for path in folders if path.is_dir()), *node.folders)
        return Installed(shown, node.programs, manager, node, ())

    cache = Cache(project.cache, workspace)
    tools = (_fetch_manager(project, cache, manager, node),) if manager.version else ()
    files = _declaring_files(project, manifests)
    reach = cache.reach_of(files)
    extra = project.options.dependencies

    def entry_for(only: Sequence[str]) -> Path:
        def build(folder: Path) -> None:
            with cache.downloads("npm", reach) as downloads:
                _Build(project, node, manager, tools, downloads, folder, root).run(
                    files, extra, only
                )

        key = [_LAYOUT, files, extra, node.version, root, manager.package, *only]
        return cache.entry("node_modules", key, reach, build)

    only = _only_what_is_needed(manager, manifests, package)
    try:
        # npm lets a package use what only another declares, so it installs all if it can.
        entry = entry_for(only if manager.name == "pnpm" else ())
    except SetupError:
        if manager.name == "pnpm" or not only:
            raise
        entry = entry_for(only)
    # A set-up command may write to node_modules, as generators of database clients do.
    _link_all(entry / "repo", workspace.tree, manifests, copy=bool(project.options.setup))
    _link_extra(entry / "extra/node_modules", workspace.tree, inside(root, "node_modules"), extra)
    notices = json.loads(read_regular(entry, _NOTES, 10_000) or b"[]")
    programs = (entry / "extra", *tools) if extra else tools
    bins = tuple(folder / "node_modules/.bin" for folder in programs)
    return Installed(
        (entry, *tools, *node.folders), (*bins, *node.programs), manager, node, tuple(notices)
    )


def _only_what_is_needed(
    manager: Manager, manifests: Sequence[Manifest], package: str
) -> list[str]:
    """Arguments that leave out the workspaces which `package` does not depend on."""
    root, named = manifests[0], {manifest.name: manifest for manifest in manifests}
    needed = [manifest for manifest in manifests[1:] if manifest.folder == package]
    for manifest in needed:
        needed += [named[n] for n in manifest.dependencies if named.get(n, manifest) not in needed]
    folders = [f"./{posixpath.relpath(m.folder, root.folder)}" for m in needed if m is not root]
    if not folders or len(folders) == len(manifests) - 1:
        return []
    if manager.name == "npm":
        return [*(f"--workspace={folder}" for folder in folders), "--include-workspace-root"]
    return [f"--filter={folder}" for folder in (".", *folders)] if manager.name == "pnpm" else []


def _developers_own(project: Project, root: str) -> Path | None:
    given, repo = project.options.use_environment, project.workspace.repo
    return repo.resolve() if given and (repo / root / "node_modules").is_dir() else None


def _fetch_manager(project: Project, cache: Cache, manager: Manager, node: Node) -> Path:
    def build(folder: Path) -> None:
        argv = ["npm", "install", "--prefix", ".", "--no-audit"]
        # Bun's own install script puts the binary for this machine in place.
        argv += [] if manager.name == "bun" else ["--ignore-scripts"]
        command = Command(
            [*argv, manager.package],
            folder,
            keep_writes=True,
            read_only=node.folders,
            env={"PATH": ":".join(map(str, node.programs))},
            network=True,
            timeout=600,
        )
        done = project.sandbox.run(command)
        if not done.ok:
            cause = "the registry did not supply it. Check `packageManager` in package.json"
            raise SetupError(f"Fetching {manager.package}", cause, output=done.tail())

    return cache.entry("node-manager", manager.package, Reach.EVERYONE, build)


def _declaring_files(project: Project, manifests: Sequence[Manifest]) -> dict[str, bytes | None]:
    workspace, root = project.workspace, manifests[0].folder
    names = {inside(root, name) for name in (*LOCK_FILES, *_SETTINGS)}
    names |= {inside(m.folder, name) for m in manifests for name in ("package.json", ".npmrc")}
    places = [inside(root, folder) for folder in _SETTINGS_FOLDERS]
    own = {manifest.folder for manifest in manifests}
    for manifest in manifests:
        specs = manifest.dependencies.values()
        local = (re.fullmatch(r"(?:file:|link:|portal:|(?=\.\.?/))(.*)", spec) for spec in specs)
        places += {inside(manifest.folder, match[1]) for match in local if match} - own
        # A manager links no program that is missing.
        programs = manifest.table("bin").values() if manifest.folder != root else ()
        places += [inside(manifest.folder, program) for program in programs]
    prefixes = tuple(f"{place}/" for place in places)
    names |= {path for path in workspace.tracked if f"{path}/".startswith(prefixes)}
    return {name: workspace.read(name) for name in sorted(names)}


@dataclass(frozen=True)
class _Build:
    project: Project
    node: Node
    manager: Manager
    tools: tuple[Path, ...]
    downloads: Path
    folder: Path
    root: str

    def run(
        self, files: Mapping[str, bytes | None], extra: Sequence[str], only: Sequence[str]
    ) -> None:
        skeleton = {name: _without_scripts(name, content) for name, content in files.items()}
        skeleton[inside(self.root, "package.json")] = (
            skeleton[inside(self.root, "package.json")] or b"{}"
        )
        argv, scripts, notices = [*self.manager.install, *only], True, []
        done = self._attempt(skeleton, argv, scripts=True)
        if not done.ok and b"can only install with an existing package-lock" in done.stderr:
            argv[1] = "install"
            notices.append("npm cannot read the lock file, so it installed without it.")
            done = self._attempt(skeleton, argv, scripts=True)
        if not done.ok and b"ERESOLVE" in done.stderr:
            argv = [*argv, "--legacy-peer-deps"]
            notices.append("Peer dependencies conflict, so npm ran with `--legacy-peer-deps`.")
            done = self._attempt(skeleton, argv, scripts=True)
        if not done.ok and not done.timed_out:
            scripts = False
            skipping = ["--ignore-scripts"] if self.manager.name == "bun" else []
            done = self._attempt(skeleton, [*argv, *skipping], scripts=False)
        if not done.ok:
            raise _install_error(argv, done)
        if not scripts:
            notices.append("A dependency's install script failed, so none of them was run.")
        if extra:
            argv = ["npm", "install", "--prefix", ".", "--", *extra]
            (self.folder / "extra").mkdir()
            if not (done := self._run(self.folder / "extra", ".", argv, scripts=True)).ok:
                raise _install_error(argv, done)
        (self.folder / _NOTES).write_text(json.dumps(notices))

    def _attempt(
        self, files: Mapping[str, bytes | None], argv: list[str], *, scripts: bool
    ) -> Completed:
        tree = self.folder / "repo"
        remove_folder(tree)
        tree.mkdir()
        write_overlay(files, tree, modes_from=self.project.workspace.pristine)
        return self._run(tree, self.root, argv, scripts=scripts)

    def _run(self, tree: Path, cwd: str, argv: list[str], *, scripts: bool) -> Completed:
        programs = [*(tool / "node_modules/.bin" for tool in self.tools), *self.node.programs]
        variables = self.manager.variables(str(self.downloads), scripts=scripts)
        command = Command(
            argv=argv,
            tree=tree,
            cwd=cwd,
            keep_writes=True,
            read_only=(*self.tools, *self.node.folders),
            writable=[self.downloads],
            env={"CI": "1", "PATH": ":".join(map(str, programs)), **variables},
            network=True,
            timeout=_INSTALL_SECONDS,
            memory_mb=4096,
        )
        return self.project.sandbox.run(command)


def _without_scripts(name: str, content: bytes | None) -> bytes | None:
    """The project's own install scripts need its source, which a shared install must not see."""
    if content is None or posixpath.basename(name) != "package.json":
        return content
    try:
        data = json.loads(content)
        patches = "patch-package" in str(data.pop("scripts", ""))
    except (ValueError, TypeError, AttributeError):
        return content
    return json.dumps(
        data | ({"scripts": {"postinstall": "patch-package"}} if patches else {})
    ).encode()


def _install_error(argv: list[str], done: Completed) -> SetupError:
    output = done.tail(4000)
    missing = re.search(
        r"No matching version found for (\S+?)\.?\s|resource '(\S+)' could not|'(\S+)' is not in"
        r"|(\S+) is not in the npm registry|https?://\S+?/(\S+): Not found",
        output,
    )
    if done.timed_out:
        cause = f"it took more than {_INSTALL_SECONDS // 60} minutes"
    elif missing:
        name = next(group for group in missing.groups() if group)
        cause = (
            f"the registry does not have {name}. Correct the name, or add its registry to .npmrc"
        )
    elif re.search(
        r"in sync|OUTDATED_LOCKFILE|lockfile (needs to be updated|had changes)|YN0028",
        output + done.stderr.decode(errors="replace"),
    ):
        cause = f"the lock file does not match package.json. Run `{argv[0]} install` and commit it"
    else:
        cause = "its output says why. Make it work in a fresh clone"
    return SetupError(f"`{shlex.join(argv)}`", cause, output=output)


def _link_all(origin: Path, tree: Path, manifests: Sequence[Manifest], *, copy: bool) -> None:
    for manifest in manifests:
        name = inside(manifest.folder, "node_modules")
        source, target = origin / name, _own_folder(tree, name)
        is_real = source.is_dir() and source.resolve() == origin.resolve() / name
        if not is_real or any(target.iterdir()):
            continue
        if copy:
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
            continue
        for entry in _entries(source):
            link = target / entry.relative_to(source)
            link.parent.mkdir(exist_ok=True)
            # A relative link, such as a workspace's, then leads into this tree.
            link.symlink_to(entry.readlink() if entry.is_symlink() else entry)


def _entries(modules: Path) -> Iterator[Path]:
    for entry in modules.iterdir():
        if entry.name.startswith(("@", ".bin")) and entry.is_dir() and not entry.is_symlink():
            yield from entry.iterdir()
        elif not entry.name.startswith((".cache", ".vite")):
            yield entry


def _link_extra(modules: Path, tree: Path, name: str, specs: Sequence[str]) -> None:
    for spec in specs:
        package = spec[0] + spec[1:].partition("@")[0]
        if (modules / package).is_dir():
            link = _own_folder(tree, posixpath.dirname(f"{name}/{package}")) / Path(package).name
            if link.is_symlink():
                link.unlink()
            remove_folder(link)
            link.symlink_to(modules / package)


def _own_folder(tree: Path, name: str) -> Path:
    """Made if need be, and never reached through a link that the repository holds."""
    folder = tree
    for part in Path(name).parts:
        folder /= part
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    return folder
