"""Sorts a change's files: what can be tested, by package, and what cannot, with the reason."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from gates.contract.language import Language, Role
from gates.languages.registry import classify, other_language
from gates.repo.change import Change, ChangedFile, SkippedFile
from gates.repo.export import LFS_POINTER
from gates.repo.generated import GENERATED_PATH, is_generated
from gates.repo.workspace import Workspace
from gates.values import Overlay

_TEST_DATA = re.compile(r"(^|/)(tests?|__tests__|spec|testdata|fixtures)/")


@dataclass(frozen=True)
class ChangedPackage:
    language: Language
    folder: str
    sources: tuple[ChangedFile, ...]


@dataclass(frozen=True)
class Scope:
    packages: tuple[ChangedPackage, ...]
    base: Overlay
    skipped: tuple[SkippedFile, ...]
    excluded: tuple[str, ...]  # by the repository's config
    unsupported: tuple[str, ...]  # names of languages


def scope_of(change: Change, workspace: Workspace, excludes: Callable[[str], bool]) -> Scope:
    packages: dict[tuple[str, str], list[ChangedFile]] = defaultdict(list)
    languages, unsupported = {}, set()
    skipped, excluded = list(change.skipped), []
    for file in change.files:
        language, role = classify(file.path) or (None, None)
        other = other_language(file.path) if language is None else None
        if file.after is None or not (other or role is Role.SOURCE):
            continue
        if excludes(file.path):
            excluded.append(file.path)
        elif reason := _untestable(file, language, workspace):
            skipped.append(SkippedFile(path=file.path, reason=reason))
        elif language is None:
            unsupported.add(other or "")
        elif language.syntax.changed_statements(file):
            languages[language.name] = language
            packages[language.name, language.package_of(workspace, file.path)].append(file)
    return Scope(
        packages=tuple(
            ChangedPackage(languages[name], package, tuple(files))
            for (name, package), files in sorted(packages.items())
        ),
        base=_base_overlay(change),
        skipped=tuple(skipped),
        excluded=tuple(excluded),
        unsupported=tuple(sorted(unsupported)),
    )


def sample_packages(workspace: Workspace, most: int = 5) -> list[ChangedPackage]:
    """With no change to go by: the largest packages, each with one untouched source file."""
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    languages = {}
    for path in sorted(workspace.tracked, key=lambda path: (path.count("/") == 0, path)):
        language, role = classify(path) or (None, None)
        if language and role is Role.SOURCE and not GENERATED_PATH.search(path):
            languages[language.name] = language
            found[language.name, language.package_of(workspace, path)].append(path)
    largest = sorted(found.items(), key=lambda item: -len(item[1]))[:most]
    packages: list[ChangedPackage] = []
    for (name, package), (path, *others) in largest:
        # A stray script or two in another language is no package of its own.
        if not packages or len(others) >= len(largest[0][1]) // 4 + 2:
            content = workspace.read(path)
            file = ChangedFile(path=path, old_path=path, before=content, after=content)
            packages.append(ChangedPackage(languages[name], package, (file,)))
    return packages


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
