"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

EnvFile = Annotated[
    Path | None,
    typer.Option(help="Read settings from this file instead of ~/.config/testwright/.env."),
]
NoSandbox = Annotated[
    bool,
    typer.Option("--no-sandbox", help="Run the repository's code unconfined, with your rights."),
]
