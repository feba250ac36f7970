"""What the local commands share: a local checkout as a request, and the way a result is shown."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from bot.pipeline.sandbox import open_sandbox
from bot.runs.folder import save_local, write_folder
from bot.runs.record import make_record
from bot.runs.redact import Redactor
from bot.settings import Settings
from bot.settings.repository import CONFIG_FILE, RepoConfig, parse_config
from bot.values.recorder import Event, Recorder
from bot.values.request import Request, Resources
from bot.values.results import RunResult
from gates.deadline import Deadline
from gates.errors import UsageError
from gates.repo.git import GitError, git, git_text
from gates.repo.history import History

USUAL_BASES = ("origin/HEAD", "main", "master", "origin/main", "origin/master", "develop", "trunk")

Repo = Annotated[Path | None, typer.Argument(help="A git checkout. By default, this one.")]
Generator = Annotated[str | None, typer.Option(help="auto, claude, claude-cli or keyless.")]
Base = Annotated[
    str | None,
    typer.Option(help="The branch or commit to compare with. By default, the default branch."),
]
Out = Annotated[Path | None, typer.Option(help="Write the run's files to this folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print results.json instead of the review.")]
UseEnvironment = Annotated[
    Path | None,
    typer.Option(help="Use this virtual environment or node_modules instead of installing."),
]
KeepState = Annotated[
    bool, typer.Option("--keep-state", help="Keep a failed run's working folders.")
]
MaxSeconds = Annotated[
    int | None,
    typer.Option(min=1, help="Deliver the result within this time. Steps shrink to meet it."),
]


def local_request(folder: Path, base: str | None, use_environment: Path | None = None) -> Request:
    try:
        repo = Path(git_text(folder, "rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        raise UsageError(f"{folder} is not a git checkout ({error.output}). Name one.") from None
    history = History(repo)
    head = history.commit("HEAD")
    base = base or _default_base(repo)
    since = history.merge_base(base, head)
    messages = git_text(repo, "log", "--reverse", "--no-merges", "--format=%B", f"{since}..{head}")
    title, _, description = messages.partition("\n")
    if use_environment and not use_environment.is_dir():
        raise UsageError(f"There is no environment at {use_environment}. Name its folder.")
    return Request(
        repo=repo,
        base=base,
        repository=f"local:{repo}",
        title=title,
        description=description.strip(),
        config=_config(repo, base),
        use_environment=use_environment and use_environment.absolute(),
    )


def _default_base(repo: Path) -> str:
    """Of the usual default branches, the one that the head left most recently."""
    distances = {}
    for name in USUAL_BASES:
        try:
            distances[name] = int(git_text(repo, "rev-list", "--count", f"{name}..HEAD", "--"))
        except GitError:
            continue
    if not distances:
        raise UsageError("No default branch was found to compare with. Name one with --base.")
    return min(distances, key=distances.__getitem__)


def _config(repo: Path, base: str) -> RepoConfig:
    """The checkout's own file comes first, so that a line can be tried before it is committed."""
    if (repo / CONFIG_FILE).is_file():
        return parse_config((repo / CONFIG_FILE).read_bytes())
    try:
        return parse_config(git(repo, "cat-file", "blob", f"{base}:{CONFIG_FILE}"))
    except GitError:
        return RepoConfig()


def local_resources(
    settings: Settings, *, no_sandbox: bool, keep_state: bool, max_seconds: int | None = None
) -> Resources:
    deadline = Deadline.after(max_seconds or settings.max_run_seconds)
    started, redactor = time.monotonic(), Redactor(settings.secrets())

    def on_event(event: Event) -> None:
        if event["event"] == "progress":
            text = redactor.text(str(event["text"]))
            print(f"{time.monotonic() - started:5.1f}s  {text}", file=sys.stderr, flush=True)

    sandbox = open_sandbox(settings, isolate=not no_sandbox)
    return Resources(
        settings, sandbox, Recorder(on_event), deadline=deadline, keep_state=keep_state
    )


def check_out_folder(out: Path | None) -> None:
    """Before the run, so that its result is not lost for want of a place."""
    try:
        if out:
            out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot write to {out}: {error.strerror}. Choose another --out."
        ) from None


def deliver(
    result: RunResult,
    resources: Resources,
    render: Callable[..., str],
    *,
    out: Path | None,
    as_json: bool,
) -> None:
    resources.recorder.note(command=["testwright", *sys.argv[1:]], folder=str(Path.cwd()))
    record = make_record(result, resources.recorder, resources.settings)
    save_local(record, resources.settings)
    if as_json:
        print(record.result.model_dump_json(indent=2))
    else:
        show(render(record.result, terminal=True))
    if out:
        write_folder(record, out)
        (out / "summary.md").write_bytes(render(record.result).encode())


def show(markdown: str) -> None:
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(markdown))
    else:
        print(markdown)
