"""`testwright replay`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.operate.explain import render_replay
from bot.operate.find_commits import find_source
from bot.operate.find_run import find_run
from bot.operate.replay import replay_step, suspect_step
from bot.pipeline.recorded import STEPS
from bot.runs.folder import write_folder
from bot.runs.record import make_record
from bot.settings import load_settings
from gates.errors import UsageError
from gates.sandbox.output import temporary_folder
from handlers.cli import local
from handlers.cli.explain import RunReference, show
from handlers.cli.options import EnvFile, NoSandbox


def replay(
    run: RunReference,
    step: Annotated[
        str | None, typer.Option(help=f"{', '.join(STEPS)}. By default, the one that failed.")
    ] = None,
    repo: Annotated[
        Path | None, typer.Option(help="A clone that holds the run's commits, if none is found.")
    ] = None,
    out: local.Out = None,
    keep_state: local.KeepState = False,
    no_sandbox: NoSandbox = False,
    env_file: EnvFile = None,
) -> None:
    """Run one step of a run again, from its record. No model is called and no forge written to."""
    settings = load_settings(env_file)
    recorded = find_run(run, settings)
    request = recorded.request
    if request is None:
        raise UsageError(
            f"Run {recorded.run_id} recorded no inputs, so it has no step to replay. "
            "`testwright explain` shows how it ended."
        )
    step = suspect_step(recorded, step)
    if out and out.resolve() == Path(run).resolve():
        raise UsageError("--out would overwrite the run that is replayed. Choose another folder.")
    local.check_out_folder(out)
    with temporary_folder() as scratch:
        source = find_source(recorded, request, repo, scratch, settings)
        resources = local.local_resources(settings, no_sandbox=no_sandbox, keep_state=keep_state)
        result = replay_step(recorded, request, source, step, resources)
    again = make_record(result, resources.recorder, settings)
    show(render_replay(recorded, again, step))
    if out:
        write_folder(again, out)
    raise typer.Exit(3 if result.failure or resources.recorder.interrupted else 0)
