"""Git over HTTPS. The token travels in git's environment: never on disk, never in argv."""

import base64
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import call
from pathlib import Path

from bot.forges.errors import (
    CredentialError,
    ForgeError,
    HeadMovedError,
    NotFoundError,
    PermanentError,
    RefusedError,
    TransientError,
)
from bot.forges.values import AccessCheck, Checkout, PullRequest
from gates.repo.git import GitError, git_text

_DEPTHS = (64, 1024, 2**31 - 1)  # git reads the last as "everything"
_DOCTOR = "Run `testwright doctor`."


@dataclass(frozen=True)
class Remote:
    url: str  # built from the operator's settings, never taken from a payload
    token: Callable[[], str]
    guard: Callable[[Callable[[], str]], str] = call  # may renew the token, and repeat a command

    def fetch(self, repo: Path, *arguments: str) -> None:
        self._run(repo, "fetch", "-q", "--no-tags", "--no-recurse-submodules", self.url, *arguments)

    def fetch_branch(self, repo: Path, branch: str, depth: int = 1) -> str | None:
        """Its tip, or None if there is no such branch."""
        try:
            self.fetch(repo, f"--depth={depth}", f"+refs/heads/{branch}:refs/heads/fetched")
        except MissingRefError:
            return None
        return git_text(repo, "rev-parse", "refs/heads/fetched")

    def fetch_pull(self, pull: PullRequest, folder: Path) -> Checkout:
        """With as little history as its merge base needs."""
        repo = _init_bare(folder)
        refs = {"head": pull.head_ref, "base": f"refs/heads/{pull.base_branch}", "trusted": "HEAD"}
        refspecs = [f"+{ref}:refs/heads/{name}" for name, ref in refs.items()]
        for depth in _DEPTHS:
            self.fetch(repo, f"--depth={depth}", *refspecs)
            if _reaches_merge_base(repo):
                break
        git_text(repo, "symbolic-ref", "HEAD", "refs/heads/head")
        tips = git_text(repo, "rev-parse", *(f"refs/heads/{name}" for name in refs)).split()
        return Checkout(repo=repo, head=tips[0], base=tips[1], trusted=tips[2])

    def branches(self, repo: Path) -> list[str]:
        listed = self._run(repo, "ls-remote", "--heads", self.url)
        return [line.partition("\trefs/heads/")[2] for line in listed.splitlines()]

    def check(self) -> AccessCheck:
        """Git has its own certificates and proxy settings, and a forge may serve it by SSH only."""
        try:
            with clean_repository() as repo:
                self._run(repo, "ls-remote", self.url, "HEAD")
        except ForgeError as error:
            fix = (
                "Allow git over HTTPS on the forge, and the token to fetch code. "
                "For a private certificate authority, set GIT_SSL_CAINFO."
            )
            return AccessCheck(name="git access", ok=False, detail=error.for_author, fix=fix)
        return AccessCheck(name="git access", ok=True, detail=f"reads {self.url}")

    def swap(self, repo: Path, branch: str, old: str, new: str) -> None:
        """Move the branch only if it is at `old`; an empty `old` means that it must not exist."""
        ref = f"refs/heads/{branch}"
        self._run(repo, "push", f"--force-with-lease={ref}:{old}", self.url, f"{new}:{ref}")

    def delete(self, repo: Path, branch: str) -> None:
        self._run(repo, "push", self.url, f":refs/heads/{branch}")

    def _run(self, repo: Path, *arguments: str) -> str:
        return self.guard(lambda: self._attempt(repo, arguments))

    def _attempt(self, repo: Path, arguments: tuple[str, ...]) -> str:
        token = self.token()
        basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        settings = {
            f"http.{self.url}.extraHeader": f"Authorization: Basic {basic}",
            "http.followRedirects": "false",  # the header would go along
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "120",
            "credential.helper": "",
            "core.askPass": "",
            "maintenance.auto": "false",
        }
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for place, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{place}": key, f"GIT_CONFIG_VALUE_{place}": value}
        try:
            return git_text(repo, *arguments, env=env)
        except GitError as error:
            output = error.output.replace(token, "[token]").replace(basic, "[token]")
            raise _explain(arguments[0], output) from None


class MissingRefError(NotFoundError):
    pass


def _init_bare(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    git_text(folder, "init", "-q", "--bare", "--template=")
    return folder


@contextmanager
def clean_repository() -> Iterator[Path]:
    """Empty, without hooks or a working tree, and never shown to a pull request's code."""
    with tempfile.TemporaryDirectory(prefix="testwright-push-") as folder:
        yield _init_bare(Path(folder))


def _explain(action: str, output: str) -> ForgeError:
    lines = output.splitlines()
    said = [line.removeprefix("remote:").strip() for line in lines if line.startswith("remote:")]
    # What the server prints is free text, so only git's own lines decide.
    own = "\n".join(line for line in lines if not line.startswith("remote:"))
    message = f"git {action} failed: {' '.join(output.split())[:1000]}"
    if rejection := re.search(r"\[remote rejected\].*\((.*)\)", own):
        reason = " ".join(filter(None, said))[:1000] or rejection[1]
        return RefusedError(f"The push was refused: {reason}")
    if "(stale info)" in own:
        return HeadMovedError("The branch moved before the push.")
    if "couldn't find remote ref" in own:
        return MissingRefError(message)
    if re.search(r"could not read Username|Authentication failed|error: 401", own):
        return CredentialError(f"git {action}: the token was refused.", operator_advice=_DOCTOR)
    if re.search(r"repository '.*' not found", own):
        return NotFoundError(message)
    if re.search(r"(error:|HTTP) 429", own):
        return TransientError(message, retry_after=60)
    if action == "push" and re.search(r"(error:|HTTP) 403", own):
        return RefusedError(f"The push was refused: {' '.join(said) or 'no permission'}")
    if re.search(r"(error:|HTTP) (30\d|403)|is not installed", own):
        error = PermanentError(message, operator_advice=_DOCTOR)
        error.status = 403 if re.search(r"(error:|HTTP) 403", own) else None
        return error
    return TransientError(message)


def _reaches_merge_base(repo: Path) -> bool:
    """Finding some common ancestor is not enough: a nearer one could lie beyond the cut."""
    cut = repo / "shallow"
    if not cut.exists():
        return True
    unshared = git_text(repo, "rev-list", "refs/heads/base...refs/heads/head").split()
    return set(cut.read_text().split()).isdisjoint(unshared)
