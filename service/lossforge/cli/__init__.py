"""The `lossforge` command. Its modules import what they need when they run, so that `--help` comes at once."""

import sys
from typing import Annotated

import typer

from lossforge.cli import aliases, datasets, jobs, keys, losses, models, running, scoring, training
from lossforge.cli.output import complain
from lossforge.errors import LossforgeError, explain_os_error

FAILED, UNREACHABLE = 1, 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (running, training, scoring):
    app.add_typer(commands.app)
for group in (losses, datasets, jobs, models, aliases, keys):
    app.add_typer(group.app, no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("lossforge"))
        raise typer.Exit


@app.callback()
def _lossforge(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Train XGBoost models on the loss a business really has, and serve them.

    Commands call the service at LOSSFORGE_URL (default http://127.0.0.1:8000) with LOSSFORGE_KEY. On the service's own
    machine they find the key in its data directory, LOSSFORGE_DATA_DIR.
    """


def main() -> None:
    try:
        app(prog_name="lossforge")
    except LossforgeError as error:
        complain("error", error.message)
        sys.exit(UNREACHABLE if error.code == "unreachable" else FAILED)
    except OSError as error:
        complain("error", explain_os_error(error))
        sys.exit(FAILED)
