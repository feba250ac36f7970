"""`testwright explain`."""

import sys
from typing import Annotated

import typer

from bot.operate.explain import render_explain
from bot.operate.find_run import find_run
from bot.settings import load_settings
from handlers.cli.options import EnvFile

RunReference = Annotated[
    str, typer.Argument(metavar="RUN", help="The id shown in a review, or an --out folder.")
]


def explain(run: RunReference, env_file: EnvFile = None) -> None:
    """Tell what a run did, why it ended as it did, and how to reproduce it."""
    show(render_explain(find_run(run, load_settings(env_file)), run))


def show(document: str) -> None:
    """Laid out at a terminal, and as plain Markdown into a file or a pipe."""
    if not sys.stdout.isatty():
        print(document, end="")
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(document, hyperlinks=False))
