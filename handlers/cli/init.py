"""`testwright init`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.generate.registry import make_generator, resolve
from bot.operate.doctor.report import render_finding
from bot.operate.doctor.repository import findings_of
from bot.pipeline.finding_config import find_config, setup_files
from bot.settings import load_settings
from bot.settings.repository import CONFIG_FILE
from bot.settings.typed_files import decode_text
from gates.errors import ExplainedError
from handlers.cli import local
from handlers.cli.options import EnvFile, NoSandbox


def init(
    repo: local.Repo = None,
    generator: Annotated[
        str | None, typer.Option(help="Who proposes config: auto, claude, claude-cli or keyless.")
    ] = None,
    no_sandbox: NoSandbox = False,
    env_file: EnvFile = None,
) -> None:
    """Work out how the tests run, prove it, and write .testwright.toml if one is needed."""
    settings = load_settings(env_file)
    # A model's shell commands are run before anyone has read them.
    chosen = resolve("keyless" if no_sandbox else generator or settings.generator, settings)
    request = local.local_request(repo or Path.cwd(), "HEAD")
    resources = local.local_resources(settings, no_sandbox=no_sandbox, keep_state=False)
    file = request.repo / CONFIG_FILE
    text = decode_text(file.read_bytes(), CONFIG_FILE) if file.is_file() else ""
    adviser = make_generator(request.model_copy(update={"generator": chosen}), resources)
    files = setup_files(request.repo, "HEAD")
    found = find_config(
        request,
        resources,
        lambda workspace, tried: adviser.advise(workspace, files, tried),
        text=text,
    )
    for finding in findings_of(found.check, resources):
        print(render_finding(finding))
    if not found.works:
        print(f"\nNo config was found under which the tests run, so {CONFIG_FILE} is as it was.")
        raise typer.Exit(1)
    if found.text == text:
        print(f"\n{CONFIG_FILE} needs no change." if text else "\nNo config is needed.")
        return
    try:
        file.write_text(found.text, encoding="utf-8", newline="")
    except OSError as error:
        said = f"Cannot write {file}: {error.strerror}. Put these lines in it:\n{found.text}"
        raise ExplainedError(said) from None
    print(f"\nWrote {file}. Read it, then commit it to the default branch.")
