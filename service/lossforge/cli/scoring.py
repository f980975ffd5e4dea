"""The commands that apply a model to a table."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from lossforge.cli.headline import show_drift, show_evaluation
from lossforge.cli.options import AsJson, Data, Reading, Ref, connect, names, read_options
from lossforge.cli.output import say, show_json

app = typer.Typer()


@app.command()
def predict(
    ref: Ref,
    file: Annotated[Path, Argument(metavar="FILE", help="The table to score; - for standard input.")],
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="OUT", help=".csv, .parquet or .arrow. Default: print CSV.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLS", help="Columns to copy beside the predictions.")] = None,
    reasons: Annotated[int, Option(metavar="N", help="Add each row's N strongest reasons.")] = 0,
    direction: Annotated[Literal["any", "up", "down"], Option(help="Which way the reasons push.")] = "any",
    margin: Annotated[bool, Option("--margin", help="Give the values before the link.")] = False,
    quantiles: Annotated[str | None, Option(metavar="LEVELS", help="Of a distribution, as in 0.1,0.9.")] = None,
    above: Annotated[float | None, Option(metavar="X", help="Of a distribution: the chance of passing X.")] = None,
    read: Reading = None,
    as_json: AsJson = False,
) -> None:
    """Score a file of any size."""
    out = None if str(out) == "-" else out
    if as_json and out is None:
        raise typer.BadParameter("it describes the file that -o names", param_hint="--json")
    options: dict[str, Any] = read_options(read) | {"quantiles": quantiles, "above": above}
    scored = connect().predict_file(
        ref,
        "/dev/stdin" if str(file) == "-" else file,
        out or sys.stdout.buffer,
        keep=names(keep),
        reasons=reasons,
        direction=direction,
        output="margin" if margin else "prediction",
        **options,
    )
    if as_json:
        show_json(scored)
    elif out and out.parent != Path("/dev"):
        say(f"Scored {scored.rows:,} rows with {scored.ref} into {out}")


@app.command()
def evaluate(
    ref: Ref,
    data: Data,
    segment: Annotated[list[str] | None, Option(metavar="COLS", help="Break the figures down by these.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model on labelled rows."""
    result = connect().evaluate(ref, data, segments=names(segment))
    show_json(result) if as_json else show_evaluation(result)


@app.command()
def drift(ref: Ref, data: Data, as_json: AsJson = False) -> None:
    """See how far rows have moved from a model's training rows."""
    result = connect().drift(ref, data)
    show_json(result) if as_json else show_drift(result)
