"""A stand-in's pull requests, and what a test can do to them."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.repos import git


@dataclass
class Note:
    id: int
    author: str
    body: str
    kind: str  # comment, review (GitHub only) or inline
    created_at: datetime
    updated_at: datetime
    commit: str
    path: str | None = None
    line: int | None = None
    first_line: int | None = None
    system: bool = False
    reactions: list[str] = field(default_factory=list)


@dataclass
class Check:
    id: int
    head: str
    name: str
    status: str = "queued"
    conclusion: str | None = None
    title: str = ""
    summary: str = ""


@dataclass
class Pull:
    repo: object
    number: int
    source: object  # the repository that holds the branch
    branch: str
    base: str
    author: str
    title: str = "Change"
    description: str = ""
    draft: bool = False
    labels: tuple[str, ...] = ()
    is_open: bool = True
    head: str = ""
    notes: list[Note] = field(default_factory=list)
    awards: dict = field(default_factory=dict)  # the bot's emoji on a merge request, by id
    updated_at: datetime = datetime(2020, 1, 1, tzinfo=UTC)

    @property
    def forge(self):
        return self.repo.forge

    @property
    def bot_notes(self):
        return [note for note in self.notes if note.author == self.forge.bot and not note.system]

    @property
    def bot_commits(self):
        return [commit for by, commit in self.source.pushers[self.branch] if by == self.forge.bot]

    @property
    def checks(self):
        """On the present head. Always empty on GitLab."""
        return [check for check in self.repo.checks if check.head == self.head]

    def push(self, files, message="Change", *, by=None):
        return self.source.commit(self.branch, files, message, by=by or self.author)

    def rebase(self):
        """The same edits, on top of a new and unrelated commit to the base."""
        self.repo.commit(self.base, {"NEWS.txt": f"{self.forge.next_id()}\n"}, "Add news")
        self.source.rebase(self.branch, self.base, by=self.author)

    def rewind(self):
        parent = git(self.source.folder, "rev-parse", f"{self.head}^")
        self.source.move(self.branch, parent, by=self.author)

    def delete_branch(self):
        self.source.move(self.branch, None, by=self.author)

    def comment(self, body, by="dev", *, kind="comment", **place):
        with self.forge.changing():
            now = self._stamp()
            body = self.forge.take_in(self, by, body)
            note = Note(self.forge.next_id(), by, body, kind, now, now, self.head, **place)
            self.notes.append(note)
            self.forge.announce_note(self, note, edited=False)
            return note

    def edit_comment(self, note, body):
        with self.forge.changing():
            note.body = self.forge.take_in(self, note.author, body)
            note.updated_at = max(self._stamp(), note.created_at + timedelta(seconds=1))
            self.forge.announce_note(self, note, edited=True)

    def delete_comment(self, note):
        self.notes.remove(note)

    def close(self, by="dev"):
        self._change("closed", by, is_open=False)

    def reopen(self, by="dev"):
        self._change("reopened", by, is_open=True)

    def ready(self):
        self._change("ready", self.author, draft=False)

    def make_draft(self):
        self._change("drafted", self.author, draft=True)

    def label(self, name):
        self._change("labelled", "dev", labels=(*self.labels, name))

    def retarget(self, base):
        self._change("retargeted", "dev", base=base)

    def apply_suggestion(self, note, by="dev"):
        text = re.search(r"^(`{3,})suggestion\S*\n(.*)\n\1$", note.body, re.DOTALL | re.MULTILINE)
        first, last = self.forge.suggested_lines(note)
        lines = self.source.read(note.path, note.commit).decode().split("\n")
        lines[first - 1 : last] = [text[2]]
        self.push({note.path: "\n".join(lines).encode()}, "Apply suggestion", by=by)

    def follow(self, tip, by):
        if tip is None:
            self.close(by)
            return
        before = self.head
        self.set_head(tip)
        self.announce("pushed", by, before)

    def set_head(self, tip):
        self.head, ref = tip, self.forge.head_ref.format(self.number)
        if self.source is self.repo:
            git(self.repo.folder, "update-ref", ref, tip)
        else:
            git(self.repo.folder, "fetch", "-q", self.source.folder, f"+{self.branch}:{ref}")

    def announce(self, action, by, before=None):
        self._stamp()
        self.forge.announce_pull(self, action, by, before)

    def merge_base(self):
        return git(self.repo.folder, "merge-base", self.base, self.head)

    def diffs(self):
        """`(old path, new path, patch)` for each changed file."""
        options = ("-c", "core.quotePath=false", "diff", "-M", f"{self.base}...{self.head}")
        for part in re.split(r"^diff --git ", git(self.repo.folder, *options), flags=re.M)[1:]:
            old, new = re.match(r"a/(.*) b/(.*)", part).groups()
            yield old, new, part[part.find("\n@@") + 1 :] if "\n@@" in part else ""

    def hunks(self, path):
        """The head's lines that each hunk shows."""
        patch = next((patch for _, new, patch in self.diffs() if new == path), "")
        headers = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))?", patch, re.MULTILINE)
        return [range(int(start), int(start) + int(count or 1)) for start, count in headers]

    def _change(self, action, by, **fields):
        with self.forge.changing():
            vars(self).update(fields)
            self.announce(action, by)

    def _stamp(self):
        # A test acts faster than people do. Never stamping two things alike keeps their order.
        self.updated_at = max(self.forge.now(), self.updated_at + self.forge.tick)
        return self.updated_at
