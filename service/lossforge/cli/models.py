from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from lossforge.cli.headline import show_report
from lossforge.cli.options import AsJson, Limit, Name, Ref, connect
from lossforge.cli.output import complain, say, show_facts, show_json, show_list

if TYPE_CHECKING:
    from lossforge.schemas.versions import VersionSummary

app = typer.Typer(name="models", help="Trained models: versions, reports and exports.")

_SUFFIXES = {"bundle": ".lossforge", "xgboost": ".json", "onnx": ".onnx"}


@app.command("list")
def list_models(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List them, each with its newest version."""
    show_list(
        connect().models.list(),
        {
            "Name": lambda model: model.name,
            "Newest": lambda model: model.latest.version,
            "Loss": lambda model: model.latest.loss or "a formula",
            "Figures": lambda model: _figures(model.latest),
            "Aliases": lambda model: model.aliases,
        },
        as_json,
        limit,
        "There are no models. `lossforge train` makes one.",
    )


@app.command()
def versions(name: Name, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List a model's versions, newest first."""
    show_list(
        connect().models.versions(name),
        {
            "Version": lambda version: version.version,
            "Loss": lambda version: version.loss or "a formula",
            "Figures": _figures,
            "Aliases": lambda version: version.aliases,
            "Made": lambda version: version.created_at,
        },
        as_json,
        limit,
    )


@app.command()
def show(ref: Ref, as_json: AsJson = False) -> None:
    """Show what a version takes, and how it was made."""
    version = connect().models.get(ref)
    if as_json:
        show_json(version)
        return
    objective = version.spec.get("objective", {})
    say(f"{version.model}@{version.version}", "bold")
    show_facts(
        {
            "Aliases": version.aliases,
            "Target": version.target.name,
            "Classes": version.classes,
            "Positive": version.positive,
            "Loss": objective.get("loss") or objective.get("formula"),
            "Parameters": objective.get("params"),
            "Features": [feature.name for feature in version.features],
            "Exposure": version.exposure and version.exposure.name,
            "Offset": version.offset and version.offset.name,
            "Ids": version.ids,
            "Rounds": version.rounds,
            "Metrics": version.metrics,
            "Measured on": version.metrics_rows,
            "Made": version.created_at,
            "By": version.created_by,
        }
    )


@app.command()
def report(
    ref: Ref,
    out: Annotated[Path | None, Option("-o", "--out", metavar="OUT", help="Save all of it, as one HTML page.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a report's headline, or save the report."""
    if out and as_json:
        raise typer.BadParameter("it prints, and -o saves HTML: choose one", param_hint="--json")
    if out:
        connect().models.save_report(ref, out)
        return
    found = connect().models.report(ref)
    show_json(found) if as_json else show_report(found)
    for warning in found.warnings:
        complain("warning", warning)


@app.command()
def export(
    ref: Ref,
    out: Annotated[Path | None, Option("-o", "--out", metavar="OUT", help="Default: NAME-VERSION, here.")] = None,
    format: Annotated[
        Literal["bundle", "xgboost", "onnx"] | None, Option(help="Default: what OUT's ending says, or else bundle.")
    ] = None,
) -> None:
    """Save a version as a file."""
    client = connect()
    if format is None:
        format = "onnx" if out and out.suffix == ".onnx" else "xgboost" if out and out.suffix == ".json" else "bundle"
    if out:
        client.models.export(ref, out, format)
        return
    version = client.models.get(ref)
    name = Path(f"{version.model}-{version.version}{_SUFFIXES[format]}").name
    client.models.export(version, name, format)
    say(name)


@app.command("import")
def import_bundle(name: Name, file: Annotated[Path, Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """Add an exported bundle as a model's next version."""
    version = connect().models.import_bundle(name, file)
    show_json(version) if as_json else say(f"Imported {version.model}@{version.version}")


@app.command()
def delete(
    ref: Annotated[str, Argument(metavar="MODEL", help="name@3 for one version.")],
    all_versions: Annotated[bool, Option("--all", help="With a bare name: delete every version.")] = False,
) -> None:
    """Delete a version, or with --all a whole model."""
    # Everywhere else a bare name means the newest version alone.
    if ("@" in ref) == all_versions:
        raise typer.BadParameter("give name@3 for one version, or a bare name and --all", param_hint="MODEL")
    connect().models.delete(ref)
    say(f"Deleted {ref}")


def _figures(version: "VersionSummary") -> dict[str, float | None]:
    """Those that can be compared between losses."""
    shown = {"regression": ("mae", "rmse"), "binary": ("auc", "log_loss"), "multiclass": ("error", "log_loss")}
    return {name: version.metrics[name] for name in shown[version.task] if name in version.metrics}
