"""Sorts a change's files: what can be tested, by package, and what cannot, with the reason."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from gates.baseline.loaded_files import loader_of, may_be_loaded
from gates.contract.language import Language, Role
from gates.languages.registry import LANGUAGES, classify, other_language
from gates.repo.change import Change, ChangedFile, SkippedFile
from gates.repo.export import LFS_POINTER
from gates.repo.generated import GENERATED_PATH, is_generated
from gates.repo.workspace import Workspace
from gates.values import Overlay

_EXTRAS = re.compile(r"(docs?|examples?|benchmarks?|bench)/")
_TEST_DATA = re.compile(r"(^|/)(tests?|__tests__|spec|testdata|fixtures)/")


@dataclass(frozen=True)
class ChangedPackage:
    language: Language
    folder: str
    sources: tuple[ChangedFile, ...]
    data: tuple[ChangedFile, ...] = ()  # changed files that its code loads

    @property
    def files(self) -> tuple[ChangedFile, ...]:
        return (*self.sources, *self.data)


@dataclass(frozen=True)
class Scope:
    packages: tuple[ChangedPackage, ...]
    base: Overlay
    skipped: tuple[SkippedFile, ...]
    excluded: tuple[str, ...]  # by the repository's config
    unsupported: tuple[str, ...]  # names of languages


def may_hold_code(change: Change) -> bool:
    """Going by paths alone, so that a change to prose costs no copy of the repository."""
    return any(classify(file.path) or may_be_loaded(file.path) for file in change.files)


def scope_of(change: Change, workspace: Workspace, excludes: Callable[[str], bool]) -> Scope:
    sources: dict[str, ChangedFile] = {}
    loaded: dict[str, list[ChangedFile]] = defaultdict(list)  # by the source that loads them
    skipped, excluded, unsupported = list(change.skipped), [], set()
    for file in change.files:
        language, role = classify(file.path) or (None, None)
        other = other_language(file.path) if language is None else None
        loader = _loader(file, workspace) if language is None else None
        if file.after is None or not (other or loader or role is Role.SOURCE):
            continue
        if (extras := _EXTRAS.match(file.path)) and not _is_imported(extras[1], workspace):
            continue
        if excludes(file.path):
            excluded.append(file.path)
        elif reason := _untestable(file, language, workspace):
            skipped.append(SkippedFile(path=file.path, reason=reason))
        elif loader and not excludes(loader):
            loaded[loader].append(file)
        elif language is None:
            unsupported |= {other} if other else set()
        elif language.syntax.changed_statements(file):
            sources[file.path] = file
    files = [*sources.values(), *(untouched(workspace, p) for p in loaded if p not in sources)]
    packages = [
        replace(package, data=tuple(d for file in package.sources for d in loaded[file.path]))
        for package in _by_package(files, workspace)
    ]
    for package in _without_a_suite(packages, workspace):
        packages.remove(package)
        reason = f"the repository has no {package.language.name} tests"
        own = (file for file in package.files if file.after != file.before)
        skipped += (SkippedFile(path=file.path, reason=reason) for file in own)
    return Scope(
        packages=tuple(packages),
        base=_base_overlay(change),
        skipped=tuple(skipped),
        excluded=tuple(excluded),
        unsupported=tuple(sorted(unsupported)),
    )


def sample_packages(
    workspace: Workspace, excludes: Callable[[str], bool], most: int = 5, *, only: str = ""
) -> list[ChangedPackage]:
    """With no change to go by: the largest packages that have tests, each with one source file."""
    paths = sorted(workspace.tracked, key=lambda path: (path.count("/") == 0, path))
    files = [
        ChangedFile(path=path, old_path=path, before=b"", after=b"")
        for path in paths
        if classify(path) and not GENERATED_PATH.search(path) and not excludes(path)
        if not _EXTRAS.match(path)
    ]
    found = []
    for package in _by_package(files, workspace):
        roles = [package.language.syntax.role(file.path) for file in package.sources]
        if Role.SOURCE in roles and only in ("", package.folder):
            source = untouched(workspace, package.sources[roles.index(Role.SOURCE)].path)
            found.append((roles, replace(package, sources=(source,))))
    found.sort(key=lambda pair: (-pair[0].count(Role.TEST), -len(pair[0])))
    # A demo or a stray script has few tests or none, and is no package to check.
    least = found[0][0].count(Role.TEST) // 10 + 1 if found else 0
    tested = [package for roles, package in found if roles.count(Role.TEST) >= least]
    return tested[:most] or [package for _, package in found[:1]]


def untouched(workspace: Workspace, path: str) -> ChangedFile:
    content = workspace.read(path)
    return ChangedFile(path=path, old_path=path, before=content, after=content)


def _by_package(files: Iterable[ChangedFile], workspace: Workspace) -> list[ChangedPackage]:
    groups: dict[tuple[str, str], list[ChangedFile]] = defaultdict(list)
    languages = {}
    for file in files:
        if found := classify(file.path):
            language = languages[found[0].name] = found[0]
            groups[language.name, language.package_of(workspace, file.path)].append(file)
    return [
        ChangedPackage(languages[name], folder, tuple(own))
        for (name, folder), own in sorted(groups.items())
    ]


def _without_a_suite(
    packages: Sequence[ChangedPackage], workspace: Workspace
) -> list[ChangedPackage]:
    """No CI would run their tests, so the time and the budget go to the language that has some."""
    changed = {package.language.name for package in packages}
    found = filter(None, map(classify, workspace.tracked if len(changed) > 1 else ()))
    tested = changed & {language.name for language, role in found if role is Role.TEST}
    return [package for package in packages if tested and package.language.name not in tested]


def _loader(file: ChangedFile, workspace: Workspace) -> str | None:
    is_text = file.after is not None and b"\0" not in file.after
    if not is_text or file.after == file.before or _TEST_DATA.search(file.path):
        return None
    if other_language(file.path) not in (None, "SQL"):
        return None
    loaders = (loader_of(file.path, each, workspace) for each in LANGUAGES)
    return next(filter(None, loaders), None)


def _is_imported(folder: str, workspace: Workspace) -> bool:
    """Such a folder holds mere scripts or data, unless other code imports it."""
    name = folder.encode()
    imports = rb"""(?m)^\s*(from|import) %b\b|(from|import|require)\W{1,3}(\.\.?/)+%b\b"""
    by_role = dict.fromkeys(Role, imports % (name, name))
    if f"{folder}/__init__.py" in workspace.tracked:
        # Settings name a package in a string, whereas a test does that to read its files.
        by_role[Role.SOURCE] += rb"""|["']%b["'.]""" % name
    return any(
        re.search(by_role[found[1]], workspace.read(path) or b"")
        for path in workspace.tracked
        if not path.startswith(f"{folder}/") and (found := classify(path))
    )


def _untestable(file: ChangedFile, language: Language | None, workspace: Workspace) -> str:
    content = file.after or b""
    if is_generated(file.path, content, workspace):
        return "it is generated or vendored"
    if content.startswith(LFS_POINTER):
        return "it is a Git LFS pointer"
    if b"\0" in content[:8000]:
        return "it is binary"
    try:
        if language:
            language.syntax.decode(content)
    except ValueError as error:
        return f"it does not parse: {error}"
    return ""


def edits_to_tests(change: Change) -> tuple[str, ...]:
    """The changed files that the base's tests take from the head, but for project files."""
    reverted = _base_overlay(change)
    paths = (file.path for file in change.files if file.path not in reverted)
    return tuple(p for p in paths if (classify(p) or (None, None))[1] is not Role.PROJECT)


def _base_overlay(change: Change) -> Overlay:
    """The base's code and data, under the head's tests and dependencies."""
    added: dict[str, bytes | None] = {}
    restored: dict[str, bytes | None] = {}
    for file in change.files:
        _, role = classify(file.path) or (None, None)
        if role is Role.SOURCE or (role is None and not _TEST_DATA.search(file.path)):
            if file.old_path:
                restored[file.old_path] = file.before
            if file.old_path != file.path:
                added[file.path] = None
    return added | restored
