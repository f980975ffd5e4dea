from typing import Annotated, Any, Literal

import typer
from typer import Option

from lossforge.cli.options import AsJson, MarginNames, Name, Params, Predictions, connect, names, predictions, values
from lossforge.cli.output import say, show_facts, show_json, show_list, show_table

app = typer.Typer(name="losses", help="The built-in losses, and your saved ones.")


@app.command("list")
def list_losses(as_json: AsJson = False) -> None:
    """List them, with when to use each."""
    show_list(
        connect().losses.list(),
        {"Name": lambda loss: loss.name, "Task": lambda loss: loss.task, "Use": lambda loss: loss.use},
        as_json,
    )


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a loss's formula, derivatives and parameters."""
    loss = connect().losses.get(name)
    if as_json:
        show_json(loss)
        return
    say(loss.name, "bold")
    shown = ("use", "punishes", "task", "labels", "link", "formula", "gradient", "hessian")
    show_facts({field.capitalize(): getattr(loss, field) for field in shown})
    if loss.predict:
        show_facts(loss.predict if isinstance(loss.predict, dict) else {"Predicts": loss.predict})
    if loss.params:
        say()
        show_table(["Parameter", "Default", "Meaning"], [(p.name, p.default, p.description) for p in loss.params])


@app.command()
def save(
    name: Name,
    formula: Annotated[str, Option(metavar="TEXT", help="In y (label), z (margin) and its parameters.")],
    task: Annotated[Literal["regression", "binary"], Option()],
    param: Params = None,
    link: Annotated[Literal["identity", "log", "logit"] | None, Option(help="Default: read from the formula.")] = None,
    margins: MarginNames = None,
    predict: Predictions = None,
    description: Annotated[str, Option(metavar="TEXT")] = "",
    as_json: AsJson = False,
) -> None:
    """Keep a formula under a name, for --loss."""
    params = values(param, "--param")
    served: dict[str, Any] = {"link": link, "margins": names(margins) or None, "predict": predictions(predict)}
    loss = connect().losses.save(name, formula, task, params=params, description=description, **served)
    show_json(loss) if as_json else say(f"Saved the loss {loss.name}")


@app.command()
def delete(name: Name) -> None:
    """Delete a saved loss. Models keep their copy of it."""
    connect().losses.delete(name)
    say(f"Deleted the loss {name}")
