from typing import Annotated

import typer
from typer import Argument

from lossforge.cli.options import AsJson, connect
from lossforge.cli.output import say, show_json, show_list

app = typer.Typer(name="aliases", help="Names such as eta@live, which point at a version.")

Model = Annotated[str, Argument(metavar="MODEL")]
Alias = Annotated[str, Argument(metavar="ALIAS")]


@app.command("list")
def list_aliases(model: Model, as_json: AsJson = False) -> None:
    """List a model's aliases."""
    show_list(
        connect().aliases.list(model),
        {
            "Alias": lambda alias: alias.alias,
            "Version": lambda alias: alias.version,
            "Moved": lambda alias: alias.updated_at,
            "By": lambda alias: alias.updated_by,
        },
        as_json,
    )


@app.command("set")
def set_alias(
    model: Model, alias: Alias, version: Annotated[int, Argument(metavar="VERSION")], as_json: AsJson = False
) -> None:
    """Make or move an alias."""
    moved = connect().aliases.set(model, alias, version)
    show_json(moved) if as_json else say(f"{model}@{alias} is now version {moved.version}")


@app.command()
def delete(model: Model, alias: Alias) -> None:
    """Delete an alias. Its version stays."""
    connect().aliases.delete(model, alias)
    say(f"Deleted the alias {model}@{alias}")
