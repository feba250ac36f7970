"""The first step: read the change from git, copy its head, and sort its files."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from bot.pipeline.context import Context
from gates.baseline.scope import Scope, may_hold_code, scope_of
from gates.judge.stable import CONDITIONS
from gates.languages.registry import is_source
from gates.repo.change import Change, ChangedFile
from gates.repo.diff import read_changed_files
from gates.repo.export import export
from gates.repo.history import History
from gates.repo.workspace import Workspace


@dataclass(frozen=True)
class ScopedChange:
    change: Change
    workspace: Workspace
    scope: Scope

    @property
    def sources(self) -> list[ChangedFile]:
        return [file for package in self.scope.packages for file in package.files]

    @property
    def digest(self) -> str:
        """The same for the same edits, wherever they are rebased."""
        edits = repr([(file.path, file.edits or file.after) for file in self.sources])
        return hashlib.sha256(edits.encode()).hexdigest()


def read_change(context: Context, *, needs_files: bool = False) -> ScopedChange:
    """Unless it `needs_files`, the workspace is empty for a change that can hold no code."""
    request, folder, recorder = context.request, context.folder, context.recorder
    with recorder.step("change"):
        context.progress("Reading the change")
        folder.mkdir(parents=True)
        history = History(request.repo)
        head = tree = history.commit(request.head or "HEAD")
        base = history.merge_base(request.base, head)
        trusted = history.commit(request.trusted or base)
        recorder.note(commits={"base": base, "head": head, "trusted": trusted})
        committed = history.git("rev-parse", f"{head}^{{tree}}").decode().strip()
        if request.head is None:
            history, tree = history.with_working_tree(folder / "objects")
        files, skipped = read_changed_files(
            history,
            base,
            tree,
            is_source=is_source,
            max_files=context.settings.max_changed_files,
            max_file_bytes=context.settings.max_file_bytes,
        )
        change = Change(
            base=base,
            head=head,
            uncommitted=tree not in (head, committed),
            files=tuple(files),
            skipped=tuple(skipped),
        )
        wanted = tree if needs_files or may_hold_code(change) else None
        workspace = copy_of(context, history, wanted, trusted, folder)
        found = ScopedChange(
            change, workspace, scope_of(change, workspace, context.config.skips_path)
        )
        hashes = {
            file.path: hashlib.sha256(file.after or b"").hexdigest() for file in found.sources
        }
        recorder.note(
            uncommitted=change.uncommitted,
            sha256={"source": {**hashes}},
            seeds=[0, *(conditions.hash_seed for conditions in CONDITIONS)],
        )
    return found


def copy_of(
    context: Context, history: History, tree: str | None, trusted: str, folder: Path
) -> Workspace:
    (folder / "scratch").mkdir(parents=True)
    tracked, absent = export(history, tree, folder / "pristine") if tree else (frozenset[str](), ())
    return Workspace(
        tree=folder / "tree",
        scratch=folder / "scratch",
        tracked=tracked,
        absent=absent,
        repo=context.request.repo,
        trusted_commit=trusted,
        repository=context.request.repository,
        scope=context.request.scope,
    )
