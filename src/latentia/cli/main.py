"""The `latentia` command.

To add a command, list its module in `COMMANDS`. The module defines `command(...)`, whose docstring
is its help. Its parameters are Typer options, or whole groups of them (`run: Run`); see
`cli.options`, `cli.run` and, for likelihood models, `cli.likelihood`. At the top it imports only
those and the standard library, so that `--help` stays instant.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import latentia
from latentia.cli.messages import plainly
from latentia.cli.options import ARGUMENTS, with_groups

COMMANDS = [
    "fit",
    "transitions",
    "regress",
    "growth",
    "nmf",
    "quantiles",
    "bayes",
    "predict",
    "demo",
]


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"latentia {latentia.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find and describe the hidden subgroups in survey and panel data.

    Try `latentia demo`, then `latentia fit FILE --classes 1-6 --out results`.
    """


def application() -> typer.Typer:
    """The Typer application with every command."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in COMMANDS:
        command = import_module(f"latentia.cli.{name}").command
        app.command(name)(plainly()(with_groups(command)))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 on success, 1 for bad input, 2 for bad usage, 130 on Ctrl-C."""
    if arguments is None:  # importing the libraries makes many objects and no garbage
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)  # to collect them all would add most of a second to the exit
    typed = list(sys.argv[1:] if arguments is None else arguments)
    ARGUMENTS.set(typed)
    application()(typed, prog_name="latentia")
