"""The `testwright` command."""

import gc
import io
import sys
from importlib import import_module

import typer

from gates.errors import ExplainedError, UsageError

COMMANDS = (
    *("run", "gate", "init", "backtest", "serve", "worker", "setup"),
    *("doctor", "explain", "replay", "selftest", "usage", "jobs", "health"),
)


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and with them secrets.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Writes tests for a change, and proves each one by running it.")(lambda: None)
    for name in names:
        command = getattr(import_module(f"handlers.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a review has arrows, and a terminal may not
    # Loading only the command that was asked for keeps the service's libraries out of local runs.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    gc.disable()  # imports make only objects that last
    app = build_app(asked or COMMANDS)
    gc.freeze()
    gc.enable()
    try:
        app(prog_name="testwright")
    except ExplainedError as error:
        print(f"testwright: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 3)
