"""What one project declares, whichever tool it declares it for. Nothing here runs its code.

Every dependency is kept as a line of a requirements file, relative to the project's folder.
"""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from gates.languages.python.install import poetry
from gates.languages.python.project.files import Files, Table, join, string, strings, table, tables
from gates.languages.python.project.packages import is_project
from gates.languages.python.syntax.source import read_for_hints

_REQUIREMENTS_FILE = re.compile(
    r"(?:(?:requirements|reqs|requirements\.d)/(?P<a>[\w.-]+)"
    r"|(?P<b>tests?|testing)/[\w.-]*requirements(?:[-_]tests?)?"
    r"|(?:ci/)?(?:(?P<c>[\w-]+)[-_.])?(?:requirements|reqs)(?:[-_.](?P<d>[\w-]+))?)\.(?:txt|in|pip)"
)
_RUNTIME_FILES = ("", "base", "common", "main", "default", "prod", "production", "runtime")


@dataclass
class Manifest:
    folder: str
    name: str = ""
    version: str = ""
    installable: bool = False
    requires_python: str = ""
    runtime: list[str] = field(default_factory=list)
    # An installable project's requirements.txt, which may be its needs or its developers' tools.
    loose: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    groups: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    sources: Table = field(default_factory=dict)  # by package, as in `tool.uv.sources`
    indexes: list[Table] = field(default_factory=list)  # as in `tool.uv.index`
    pyproject: Table = field(default_factory=dict)


def read_manifest(files: Files, folder: str) -> Manifest:
    pyproject = files.document(join(folder, "pyproject.toml"))
    manifest = Manifest(folder, pyproject=pyproject)
    # uv builds only a project that says how.
    is_left_unbuilt = (
        join(folder, "uv.lock") in files.paths
        and join(folder, "setup.py") not in files.paths
        and "build-system" not in pyproject
    )
    manifest.installable = (
        is_project(files.workspace, folder)
        and table(pyproject, "tool", "poetry").get("package-mode") is not False
        and table(pyproject, "tool", "uv").get("package", not is_left_unbuilt) is not False
        and table(pyproject, "tool", "pdm").get("distribution") is not False
    )
    _standard(manifest, pyproject)
    _poetry(manifest, table(pyproject, "tool", "poetry"))
    _other_tools(manifest, files)
    _setup_cfg(manifest, files.document(join(folder, "setup.cfg")))
    _setup_py(manifest, read_for_hints(files.read(join(folder, "setup.py"))).tree)
    _requirements_files(manifest, files)
    manifest.name = canonicalize_name(manifest.name)
    for named in (manifest.extras, manifest.groups):
        for name in list(named):
            lines = named.pop(name)
            named[canonicalize_name(name)] += lines
    return manifest


def _standard(manifest: Manifest, pyproject: Table) -> None:
    project = table(pyproject, "project")
    manifest.name, manifest.version = string(project, "name"), string(project, "version")
    manifest.requires_python = string(project, "requires-python")
    manifest.runtime += strings(project, "dependencies")
    for name, lines in table(project, "optional-dependencies").items():
        manifest.extras[name] += strings(lines)
    groups = {canonicalize_name(k): v for k, v in table(pyproject, "dependency-groups").items()}
    for name in groups:
        included = [name]
        for group in included:
            manifest.groups[name] += strings(groups.get(group))
            further = (canonicalize_name(string(t, "include-group")) for t in tables(groups, group))
            included += [other for other in further if other not in included]
    dynamic = table(pyproject, "tool", "setuptools", "dynamic")
    manifest.runtime += [f"-r {path}" for path in strings(dynamic, "dependencies", "file")]
    for name, entry in table(dynamic, "optional-dependencies").items():
        manifest.extras[name] += [f"-r {path}" for path in strings(entry, "file")]


def _poetry(manifest: Manifest, settings: Table) -> None:
    dependencies = table(settings, "dependencies")
    manifest.name = manifest.name or string(settings, "name")
    manifest.version = manifest.version or string(settings, "version")
    if python := string(dependencies, "python"):
        manifest.requires_python = manifest.requires_python or poetry.specifier(python)
    manifest.runtime += poetry.requirement_lines(dependencies)
    for extra, names in table(settings, "extras").items():
        wanted = set(map(canonicalize_name, strings(names)))
        chosen = {k: v for k, v in dependencies.items() if canonicalize_name(k) in wanted}
        manifest.extras[extra] += poetry.requirement_lines(chosen, optional=True)
    groups = [
        (name, table(group, "dependencies")) for name, group in table(settings, "group").items()
    ]
    for name, entries in [*groups, ("dev", table(settings, "dev-dependencies"))]:
        manifest.groups[name] += poetry.requirement_lines(entries)
        dependencies = entries | dependencies
    for source in tables(settings, "source"):
        _add_index(manifest, source, explicit=source.get("priority") == "explicit")
    named = {index["name"] for index in manifest.indexes}
    for name, entry in dependencies.items():
        if string(entry, "source") in named:
            manifest.sources[canonicalize_name(name)] = {"index": entry["source"]}


def _add_index(manifest: Manifest, source: Table, *, explicit: bool = False) -> None:
    if url := string(source, "url"):
        name = string(source, "name") or f"index-{len(manifest.indexes)}"
        flat = source.get("format") == "flat" or source.get("type") == "find_links"
        manifest.indexes.append(
            {"name": name, "url": url, "explicit": explicit, "format": "flat" if flat else "simple"}
        )


def _other_tools(manifest: Manifest, files: Files) -> None:
    tool = table(manifest.pyproject, "tool")
    uv = table(tool, "uv") | files.document(join(manifest.folder, "uv.toml"))
    manifest.groups["dev"] += strings(uv, "dev-dependencies")
    manifest.sources |= {canonicalize_name(k): v for k, v in table(uv, "sources").items()}
    for index in tables(uv, "index"):
        _add_index(manifest, index, explicit=bool(index.get("explicit")))
    for url in (*strings(uv, "index-url"), *strings(uv, "extra-index-url")):
        _add_index(manifest, {"url": url})
    for url in strings(uv, "find-links"):
        _add_index(manifest, {"url": url, "format": "flat"})

    for name, lines in table(tool, "pdm", "dev-dependencies").items():
        manifest.groups[name] += strings(lines)
    pipfile = files.document(join(manifest.folder, "Pipfile"))
    for source in (*tables(tool, "pdm", "source"), *tables(pipfile, "source")):
        _add_index(manifest, source)
    manifest.runtime += poetry.requirement_lines(table(pipfile, "packages"))
    manifest.groups["dev"] += poetry.requirement_lines(table(pipfile, "dev-packages"))

    hatch = table(tool, "hatch") | files.document(join(manifest.folder, "hatch.toml"))
    for name, settings in table(hatch, "envs").items():
        group = {"default": "dev", "hatch-test": "test"}.get(name, name)
        lines = strings(settings, "dependencies") + strings(settings, "extra-dependencies")
        lines += [f".[{feature}]" for feature in strings(settings, "features")]
        for included in strings(settings, "dependency-groups"):
            lines += manifest.groups.get(included, [])
        manifest.groups[group] += lines

    flit = table(tool, "flit", "metadata")
    manifest.name = manifest.name or string(flit, "dist-name") or string(flit, "module")
    manifest.runtime += strings(flit, "requires")
    for name, lines in table(flit, "requires-extra").items():
        manifest.extras[name] += strings(lines)


def _setup_cfg(manifest: Manifest, config: dict[str, dict[str, str]]) -> None:
    def lines(value: str) -> list[str]:
        if value.strip().startswith("file:"):
            return [f"-r {path.strip()}" for path in value.split(":", 1)[1].split(",")]
        return strings(value)

    options = config.get("options", {})
    manifest.name = manifest.name or string(config, "metadata", "name")
    manifest.requires_python = manifest.requires_python or options.get("python_requires", "")
    manifest.runtime += lines(options.get("install_requires", ""))
    manifest.groups["test"] += lines(options.get("tests_require", ""))
    for name, value in config.get("options.extras_require", {}).items():
        manifest.extras[name] += lines(value)


def _setup_py(manifest: Manifest, module: ast.Module) -> None:
    """Only what is written out. The build's own metadata supplies the rest later."""
    assigned = {
        target.id: node.value
        for node in module.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }

    def value(node: ast.expr | None, depth: int = 0) -> object:
        match node if depth < 8 else None:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return value(assigned.get(name), depth + 1)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [value(item, depth + 1) for item in items]
            case ast.Dict(keys=keys, values=items):
                pairs = zip(keys, items, strict=True)
                return {str(value(key, depth + 1)): value(item, depth + 1) for key, item in pairs}
            case ast.BinOp(op=ast.Add(), left=left, right=right):
                parts = value(left, depth + 1), value(right, depth + 1)
                return [item for part in parts if isinstance(part, list) for item in part]
        return None

    for call in ast.walk(module):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("setup"):
            given = {keyword.arg or "": value(keyword.value) for keyword in call.keywords}
            manifest.name = manifest.name or string(given, "name")
            manifest.requires_python = manifest.requires_python or string(given, "python_requires")
            manifest.runtime += strings(given, "install_requires")
            manifest.groups["test"] += strings(given, "tests_require")
            for name, lines in table(given, "extras_require").items():
                manifest.extras[name] += strings(lines)


def _requirements_files(manifest: Manifest, files: Files) -> None:
    prefix = "" if manifest.folder == "." else f"{manifest.folder}/"
    names = (
        p[len(prefix) :] for p in files.workspace.tracked if p.startswith(prefix) and "req" in p
    )
    for name in sorted(names):
        found = _REQUIREMENTS_FILE.fullmatch(name)
        if not found or (name.endswith(".in") and f"{prefix}{name[:-3]}.txt" in files):
            continue
        purpose = found["a"] or found["b"] or found["d"] or found["c"] or ""
        if purpose.lower() not in _RUNTIME_FILES:
            manifest.groups[purpose].append(f"-r {name}")
        elif not manifest.installable:
            manifest.runtime.append(f"-r {name}")
        else:
            (manifest.groups["dev"] if manifest.runtime else manifest.loose).append(f"-r {name}")
