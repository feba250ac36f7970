"""A stand-in's repositories, and what a test can do to them."""

import shutil
import subprocess
from collections import defaultdict

from tests.fakes.forges.pulls import Pull
from tests.repos import git, source


class Repo:
    def __init__(self, forge, path, origin=None):
        self.forge, self.path, self.id = forge, path, forge.next_id()
        self.folder = forge.folder / f"{self.id}.git"
        self.default_branch = "main"
        self.roles = {"dev": "write", "maintainer": "write", forge.bot: "admin"}
        self.protected, self.pulls, self.hooks = set(), {}, []
        self.rules = []  # the types of the rules in a GitHub ruleset on all branches
        self.open_to_developers = set()  # protected branches on GitLab that they may push to
        self.checks, self.pushers = [], defaultdict(list)
        self.parent, self.archived, self.threads_block_merging = None, False, False
        if origin:
            git(forge.folder, "clone", "-q", "--bare", "--no-hardlinks", origin, self.folder)
        else:
            git(forge.folder, "init", "-q", "--bare", "--template=", self.folder)
        git(self.folder, "symbolic-ref", "HEAD", "refs/heads/main")

    @property
    def reference(self):
        """This repository as the bot's events name it."""
        return self.forge.reference(self)

    @property
    def branches(self):
        listed = git(
            self.folder, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", _HEADS
        )
        return dict(line.split() for line in listed.splitlines())

    def head(self, branch="main"):
        return self.branches.get(branch)

    def read(self, path, ref="main"):
        command = ["git", "-C", self.folder, "cat-file", "blob", f"{ref}:{path}"]
        done = subprocess.run(command, capture_output=True)
        return None if done.returncode else done.stdout

    def clone(self, folder, branch="main"):
        git(self.forge.folder, "clone", "-q", "-b", branch, self.folder, folder)
        return folder

    def commit(self, branch, files, message="Change", *, by="dev", start="main"):
        """Text is dedented, bytes stay as they are, None deletes. A new branch leaves `start`."""
        with self.forge.changing():
            tips = self.branches
            parent = tips.get(branch) or tips.get(start)
            script = [
                f"commit refs/heads/{branch}\ncommitter {by} <{by}@example.com> now\n".encode(),
                _data(message.encode()),
                f"from {parent}\n".encode() if parent else b"",
            ]
            for path, content in files.items():
                if content is None:
                    script.append(f"D {path}\n".encode())
                else:
                    raw = content if isinstance(content, bytes) else source(content).encode()
                    script += [f"M 100644 inline {path}\n".encode(), _data(raw)]
            command = ["git", "-C", self.folder, "fast-import", "--quiet", "--date-format=now"]
            subprocess.run(command, input=b"".join(script), check=True)
            return self.note_pushes(tips, by)[branch]

    def move(self, branch, commit, *, by="dev"):
        """A forced push. None deletes the branch."""
        with self.forge.changing():
            tips, ref = self.branches, f"refs/heads/{branch}"
            git(self.folder, "update-ref", *((ref, commit) if commit else ("-d", ref)))
            self.note_pushes(tips, by)

    def rebase(self, branch, onto, *, by="dev"):
        with self.forge.changing():
            tips = self.branches
            clone = self.clone(self.forge.folder / f"rebase-{self.forge.next_id()}", branch)
            git(clone, "pull", "-q", "--rebase", (self.parent or self).folder, onto)
            git(self.folder, "fetch", "-q", clone, f"+{branch}:{branch}")
            shutil.rmtree(clone)
            self.note_pushes(tips, by)

    def note_pushes(self, before, by):
        now = self.branches
        for branch in {*before, *now}:
            if before.get(branch) == now.get(branch):
                continue
            self.pushers[branch].append((by, now.get(branch)))
            for pull in list((self.parent or self).pulls.values()):
                if pull.source is self and pull.branch == branch and pull.is_open:
                    pull.follow(now.get(branch), by)
        return now

    def protect(self, branch):
        self.protected.add(branch)

    def set_role(self, login, role):
        """`admin`, `write`, `read` or None."""
        self.roles[login] = role

    def may_write(self, login):
        return self.roles.get(login) in ("write", "admin")

    def receive_hook(self, script):
        """A shell script that reads `old new ref` lines, and refuses a push by failing."""
        hook = self.folder / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\n{source(script)}\n")
        hook.chmod(0o755)

    def fork(self, owner):
        path = f"{owner}/{self.path.rpartition('/')[2]}"
        with self.forge.changing():
            if path not in self.forge.repos:
                fork = self.forge.repos[path] = Repo(self.forge, path, self.folder)
                fork.parent, fork.roles = self, {owner: "admin"}
            return self.forge.repos[path]

    def open_pull(self, files=None, *, author="dev", fork=False, branch=None, base="main", **more):
        """Commit `files` to a branch, or take the branch as it is, and open a pull request.

        `more` is `title`, `description`, `draft` and `labels`.
        """
        with self.forge.changing():
            origin = self.fork(author) if fork else self
            branch = branch or (f"change-{len(self.pulls) + 1}" if files else "change")
            if files:
                origin.commit(branch, files, more.get("title", "Change"), by=author, start=base)
            return self.add_pull(origin, branch, base, author, **more)

    def add_pull(self, origin, branch, base, author, **more):
        number = len(self.pulls) + 1
        pull = self.pulls[number] = Pull(self, number, origin, branch, base, author, **more)
        pull.set_head(origin.branches[branch])
        pull.announce("opened", author)
        return pull


class IdleRepo:
    parent, archived, threads_block_merging = None, False, False

    def __init__(self, forge, path):
        self.forge, self.path, self.id = forge, path, forge.next_id()
        self.roles = {forge.bot: "write"}
        self.pulls = {1: Pull(self, 1, self, "change", "main", "dev", head="0" * 40)}


_HEADS = "refs/heads"


def _data(raw):
    return b"data %d\n%s\n" % (len(raw), raw)
