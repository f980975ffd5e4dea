"""The `lossforge` command."""

import sys
from pathlib import Path

import typer

from lossforge.errors import LossforgeError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def serve(
    host: str = "127.0.0.1", port: int = 8000, data_dir: Path | None = None, processes: int = 1, workers: int = 1
) -> None:
    """Run the API and local workers."""
    from lossforge.cli.serve import serve

    serve(host, port, data_dir, processes, workers)


@app.command()
def key(data_dir: Path | None = None) -> None:
    """Print the data directory's admin key."""
    from lossforge.cli.serve import admin_key

    print(admin_key(data_dir))


def main() -> None:
    try:
        app()
    except LossforgeError as error:
        sys.exit(error.message)
