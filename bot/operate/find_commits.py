"""Finding the code that a recorded run worked on."""

import hashlib
from pathlib import Path

from bot.forges.values import Repository
from bot.operate.examples import REPOSITORY_NAME, build_example, example_names
from bot.runs.record import RunRecord
from bot.settings import Settings
from bot.values.request import Request
from gates.errors import ExplainedError, UsageError
from gates.repo.git import GitError, git, git_text
from gates.sandbox.output import read_regular


def find_source(
    record: RunRecord, request: Request, named: Path | None, scratch: Path, settings: Settings
) -> Path:
    """A repository that holds the run's commits. One that must be made goes into `scratch`."""
    commits = [str(commit) for commit in record.table("commits").values() if commit]
    for folder in [named] if named else [request.repo, *([Path.cwd()] if commits else [])]:
        if repo := _holding(folder, commits):
            _require_same_edits(record, repo, settings)
            return repo
    cause = f"{named} does not hold them" if named else f"{request.repo} no longer holds them"
    if not named:
        try:
            for made in _made_again(record, request, scratch, settings):
                if _holding(made, commits):
                    return made
        except ExplainedError as error:
            cause = f"fetching them failed ({str(error).rstrip('.')})"
    wanted = " ".join(dict.fromkeys(commits))
    fetch = f", after `git fetch origin {wanted}` there" if wanted else ""
    raise UsageError(
        f"The replay needs the run's commits, and {cause}. Name a clone with --repo{fetch}."
    )


def _holding(folder: Path, commits: list[str]) -> Path | None:
    try:
        for commit in commits:
            git(folder, "cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}")
        up = git_text(folder, "rev-parse", "--show-cdup")
    except GitError:
        return None
    return (folder / up).resolve()


def _require_same_edits(record: RunRecord, repo: Path, settings: Settings) -> None:
    """Uncommitted work is not recorded, so it must still be in the checkout."""
    recorded = record.table("sha256").get("source")
    if not record.meta.get("uncommitted") or not isinstance(recorded, dict):
        return
    for path, digest in recorded.items():
        content = read_regular(repo, path, settings.max_file_bytes) or b""
        # Git may have been turning the checkout's line endings into its own.
        forms = (content, content.replace(b"\r\n", b"\n"))
        if digest not in [hashlib.sha256(form).hexdigest() for form in forms]:
            raise UsageError(
                f"The run read uncommitted work, and {path} has changed since. "
                "Put it back as it was, or start a new run."
            )


def _made_again(
    record: RunRecord, request: Request, scratch: Path, settings: Settings
) -> list[Path]:
    if request.repository == REPOSITORY_NAME:
        return [build_example(scratch / name, name) for name in example_names()]
    if not (pull := record.table("pull")):
        return []
    from bot.forges.registry import open_hosts  # slow to import

    repository = Repository.model_validate(pull["repository"])
    host = open_hosts(settings).get(repository.forge)
    if host is None:
        raise UsageError(f"the settings here hold no credentials for {repository.forge}")
    forge = host.open(repository)
    return [forge.checkout(forge.pull(int(str(pull["number"]))), scratch / "fetched").repo]
