from typing import Annotated, Any

import typer
from typer import Option

from lossforge.cli.options import AsJson, Id, Limit, Name, connect, names
from lossforge.cli.output import complain, say, show_json, show_list

app = typer.Typer(name="keys", help="Keys for other people and programs.")


@app.command()
def create(
    name: Name,
    scope: Annotated[list[str], Option(metavar="SCOPES", help="Any of read, predict, train and admin.")],
    rate: Annotated[float | None, Option(metavar="N", help="Requests a second, in each API process.")] = None,
    queued_jobs: Annotated[int | None, Option(metavar="N", help="The most jobs it may have waiting.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print its secret."""
    scopes: list[Any] = names(scope)
    key = connect().keys.create(name, scopes, requests_per_second=rate, queued_jobs=queued_jobs)
    if as_json:
        show_json(key)
        return
    print(key.key)
    complain("note", f"This is the secret of {key.id}. It cannot be shown again.")


@app.command("list")
def list_keys(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List them, without their secrets."""
    show_list(
        connect().keys.list(),
        {
            "Id": lambda key: key.id,
            "Name": lambda key: key.name,
            "Scopes": lambda key: key.scopes,
            "Made": lambda key: key.created_at,
        },
        as_json,
        limit,
        "There are none besides the admin key.",
    )


@app.command()
def revoke(id: Id) -> None:
    """Revoke a key."""
    connect().keys.revoke(id)
    say(f"Revoked {id}")
