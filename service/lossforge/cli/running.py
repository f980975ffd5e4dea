"""The commands that run a service on this machine."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()

DataDir = Annotated[
    Path | None,
    typer.Option(file_okay=False, metavar="DIR", help="Default: LOSSFORGE_DATA_DIR, or else ~/.lossforge."),
]


@app.command()
def demo() -> None:
    """See what a loss changes, on real flights.

    Starts a private service, trains and scores through HTTP, prints the results, and leaves nothing behind.
    """
    from lossforge.cli.demo import run

    run()


@app.command()
def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N")] = 8000,
    data_dir: DataDir = None,
    processes: Annotated[int, typer.Option(min=1, metavar="N", help="API processes.")] = 1,
    workers: Annotated[int, typer.Option(min=0, metavar="N", help="Local workers; 0 for none.")] = 1,
    bundle: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Serve this exported model, with no database."),
    ] = None,
    dialect: Annotated[
        Literal["sagemaker", "mlflow"] | None, typer.Option(help="With --bundle: also answer this protocol.")
    ] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="With --bundle: ask for no key.")] = False,
) -> None:
    """Run the API, the console and local workers."""
    if bundle is None and (dialect or no_auth):
        raise typer.BadParameter("it goes with --bundle", param_hint="--dialect" if dialect else "--no-auth")
    from lossforge.cli.serve import serve, serve_bundle

    if bundle is None:
        serve(host, port, data_dir, processes, workers)
    else:
        serve_bundle(bundle, host, port, data_dir, processes, dialect, no_auth)


@app.command()
def key(data_dir: DataDir = None) -> None:
    """Print the data directory's admin key."""
    from lossforge.cli.serve import admin_key

    print(admin_key(data_dir))
