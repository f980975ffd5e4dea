from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lossforge.cli.options import AsJson, Id, Limit, Reading, connect, read_options
from lossforge.cli.output import complain, say, show_facts, show_json, show_list, show_table

if TYPE_CHECKING:
    from lossforge.schemas.datasets import Dataset

app = typer.Typer(name="datasets", help="Uploaded tables.")


@app.command()
def upload(
    file: Annotated[Path, typer.Argument(metavar="FILE")], read: Reading = None, as_json: AsJson = False
) -> None:
    """Store a table, and show how it was read."""
    dataset = connect().upload(file, **read_options(read))
    show_json(dataset) if as_json else _show(dataset)


@app.command("list")
def list_datasets(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List them, newest first."""
    show_list(
        connect().datasets.list(),
        {
            "Id": lambda dataset: dataset.id,
            "File": lambda dataset: dataset.filename,
            "Rows": lambda dataset: dataset.rows,
            "Columns": lambda dataset: dataset.column_count,
            "Uploaded": lambda dataset: dataset.created_at,
        },
        as_json,
        limit,
        "There are no data sets. `lossforge datasets upload FILE` adds one.",
    )


@app.command()
def show(id: Id, as_json: AsJson = False) -> None:
    """Show a data set's columns."""
    dataset = connect().datasets.get(id)
    show_json(dataset) if as_json else _show(dataset)
    for warning in dataset.warnings:
        complain("warning", warning)


@app.command()
def delete(id: Id) -> None:
    """Delete a data set. Models trained on it stay."""
    connect().datasets.delete(id)
    say(f"Deleted {id}")


def _show(dataset: "Dataset") -> None:
    detected = dataset.detected and dataset.detected.model_dump(exclude_none=True)
    show_facts({"Id": dataset.id, "File": dataset.filename, "Rows": dataset.rows, "Read as": detected})
    say()
    columns = [(column.name, column.type, column.missing, column.distinct) for column in dataset.columns]
    show_table(["Column", "Type", "Missing", "Distinct"], columns)
