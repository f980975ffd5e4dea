"""`lossforge train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from lossforge.cli.headline import show_report
from lossforge.cli.options import (
    AsJson,
    Data,
    MarginNames,
    Params,
    Predictions,
    Reading,
    connect,
    names,
    predictions,
    read_options,
    read_spec,
    texts,
    values,
)
from lossforge.cli.output import say, show_facts, show_json

if TYPE_CHECKING:
    from lossforge.client import Client, Trained

app = typer.Typer()


@app.command()
def train(
    data: Data,
    target: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None,
    loss: Annotated[str | None, Option(metavar="NAME", help="One of `lossforge losses list`.")] = None,
    param: Params = None,
    formula: Annotated[str | None, Option(metavar="TEXT", help="In place of --loss: your own, in y and z.")] = None,
    task: Annotated[Literal["regression", "binary"] | None, Option(help="What the formula predicts.")] = None,
    margins: MarginNames = None,
    predict: Predictions = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The positive one of two classes.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Default: a name made from the target.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLS", help="Columns to leave out.")] = None,
    id: Annotated[list[str] | None, Option(metavar="COLS", help="Not features; copied into scored files.")] = None,
    categorical: Annotated[list[str] | None, Option(metavar="COLS", help="Numbers that are only codes.")] = None,
    known: Annotated[list[str] | None, Option(metavar="COLS", help="Columns of the loss to learn from too.")] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="Each row's weight.")] = None,
    exposure: Annotated[str | None, Option(metavar="COL", help="Each row's time at risk.")] = None,
    offset: Annotated[str | None, Option(metavar="COL", help="Adds to the margin.")] = None,
    event: Annotated[str | None, Option(metavar="COL", help="For survival: 1 if the time ended, else 0.")] = None,
    effort: Annotated[Literal["fast", "balanced", "best"] | None, Option(help="Time to spend on accuracy.")] = None,
    validation: Annotated[list[str] | None, Option(metavar="K=V", help="As in folds=5, or time=date.")] = None,
    booster: Annotated[list[str] | None, Option(metavar="K=V", help="As in rounds=200, or max_depth=4.")] = None,
    recipe: Annotated[list[str] | None, Option(metavar="K=V", help="As in scale=linear.")] = None,
    segment: Annotated[list[str] | None, Option(metavar="COLS", help="Break the report down by these.")] = None,
    compare: Annotated[bool, Option("--compare", help="Also train the plain loss, and say if this helped.")] = False,
    tune: Annotated[int | None, Option(metavar="TRIALS", help="Search for the best settings.")] = None,
    seed: Annotated[int | None, Option(metavar="N")] = None,
    spec: Annotated[Path | None, Option(metavar="FILE", help="A job's spec in JSON. Options override it.")] = None,
    read: Reading = None,
    no_wait: Annotated[bool, Option("--no-wait", help="Print the job's id, and leave it running.")] = False,
    as_json: AsJson = False,
) -> None:
    """Upload a table, train on it, and print the headline.

    COLS are names with commas between them. Ctrl-C cancels the job.
    """
    # Columns and data sets are named by text, even where the name looks like a number.
    named = {k: v for k, v in texts(validation, "--validation").items() if k in ("time", "group", "dataset")}
    columns = {"ignore": names(ignore), "id": names(id), "categorical": names(categorical), "known": names(known)}
    base = read_spec(spec) if spec else {}
    if (loss or formula) and isinstance(earlier := base.get("objective"), dict):
        changed = (earlier.get("loss"), earlier.get("formula")) != (loss, formula)
        base["objective"] = {k: v for k, v in earlier.items() if not changed or k in ("positive", "curvature")}
    job_spec = _laid_over(
        base,
        {
            "target": target,
            "model": model,
            "objective": {"loss": loss, "formula": formula, "task": task, "positive": positive}
            | {"params": values(param, "--param"), "margins": names(margins), "predict": predictions(predict)},
            "columns": columns | {"weight": weight, "exposure": exposure, "offset": offset, "event": event},
            "validation": values(validation, "--validation") | named,
            "effort": effort,
            "booster": values(booster, "--booster"),
            "recipe": values(recipe, "--recipe"),
            "segments": names(segment),
            "compare": compare or None,
            "tune": {"trials": tune},
            "seed": seed,
        },
    )
    if "target" not in job_spec:
        raise typer.BadParameter("name the column to predict", param_hint="--target")
    if "objective" not in base and (loss is None) == (formula is None):
        raise typer.BadParameter("give either a loss from `lossforge losses list` or --formula", param_hint="--loss")
    if job_spec.get("kind", "train") != "train":
        raise typer.BadParameter("other kinds of job go to `lossforge jobs submit`", param_hint="--spec")

    from lossforge.client import Trained

    client = connect()
    job = client.start(data, job_spec, **read_options(read))
    if no_wait:
        show_json(job) if as_json else say(job.id)
        return
    trained = Trained.of(client.jobs.finish(job))
    show_json(trained) if as_json else _show(client, trained)


def _show(client: "Client", trained: "Trained") -> None:
    from lossforge.client import ServiceError

    say(f"Trained {trained.ref}", "bold")
    try:
        show_report(client.models.report(trained))
    except ServiceError as error:
        if error.code != "forbidden":
            raise
        show_facts(trained.metrics)
        return
    say(f"Score a file:  lossforge predict {trained.ref} FILE -o scored.csv", "dim")
    say(f"Full report:   lossforge models report {trained.ref} -o report.html", "dim")


def _laid_over(base: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`base`, with what was given in its place. None, and what is empty, were not given."""
    merged = dict(base)
    for name, value in given.items():
        if isinstance(value, dict):
            if not (value := _laid_over({}, value)):
                continue
            value = _laid_over(base[name], value) if isinstance(base.get(name), dict) else value
        if value not in (None, []):
            merged[name] = value
    return merged
