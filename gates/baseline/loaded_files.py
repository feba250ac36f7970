"""Changed files in no programming language that the code loads, such as templates and SQL."""

import re
from pathlib import PurePosixPath

from gates.contract.language import Language, Role
from gates.contract.mutants import Mutant, MutantKind, shorten
from gates.repo.change import ChangedFile
from gates.repo.workspace import Workspace

_PROSE = (".md", ".rst")
# Code often builds the names of these from parts.
_LOADED_BY_FOLDER = (
    *(".html", ".jinja", ".jinja2", ".j2", ".mako", ".tmpl", ".ejs", ".hbs", ".njk", ".pug"),
    *(".sql", ".graphql"),
)
# Code names these too, but no test runner draws them.
_LOOKS = (".css", ".less", ".sass", ".scss", ".svg")


def may_be_loaded(path: str) -> bool:
    file = PurePosixPath(path)
    is_prose = file.suffix in _PROSE and "templates" not in file.parts
    return not is_prose and file.suffix not in _LOOKS and not file.parts[0].startswith(".")


def loader_of(path: str, language: Language, workspace: Workspace) -> str | None:
    """The source file that is likeliest to load it. Only a run shows whether a test does."""
    file = PurePosixPath(path)
    is_template = "templates" in file.parts
    if not may_be_loaded(path):
        return None
    sources = sorted(
        (p for p in workspace.tracked if language.syntax.role(p) is Role.SOURCE),
        key=lambda p: (-len(set(PurePosixPath(p).parents) & set(file.parents)), p.count("/"), p),
    )
    names = ["/".join(file.parts[-2:]), file.name]
    names += [file.parent.name] if file.suffix in _LOADED_BY_FOLDER else []
    for name in filter(None, names):
        quoted = re.compile(rb"""["'/]%s["'/]""" % re.escape(name.encode()))
        if found := next((p for p in sources if quoted.search(workspace.read(p) or b"")), None):
            return found
    # A framework finds templates by itself, and one template can include another.
    return next((p for p in sources if workspace.read(p)), None) if is_template else None


def undone(file: ChangedFile) -> Mutant:
    """The only bug that can be planted in a file whose language we do not read."""
    before, after = file.before or b"", file.after or b""
    pairs = zip(before.split(b"\n"), after.split(b"\n"), strict=False)
    line, old, new = next(((n, a, b) for n, (a, b) in enumerate(pairs, 1) if a != b), (1, b"", b""))
    return Mutant(
        path=file.path,
        line=line,
        kind=MutantKind.UNDO,
        start=0,
        end=len(after),
        replacement=before,
        before=shorten(new.decode(errors="replace")),
        after=shorten(old.decode(errors="replace")),
        function="",
        reached_by=frozenset(),  # A cache lets later tests use the file without opening it.
        at_import=True,
    )
