from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from lossforge.cli.options import AsJson, Id, Limit, connect, read_spec
from lossforge.cli.output import say, show_facts, show_json, show_list

if TYPE_CHECKING:
    from lossforge.schemas.jobs import Job

app = typer.Typer(name="jobs", help="Work that is queued, running or done.")


@app.command("list")
def list_jobs(
    state: Annotated[Literal["queued", "running", "succeeded", "failed", "cancelled"] | None, Option()] = None,
    kind: Annotated[Literal["train", "score", "evaluate", "drift"] | None, Option()] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List them, newest first."""
    show_list(
        connect().jobs.list(state=state, kind=kind),
        {
            "Id": lambda job: job.id,
            "Kind": lambda job: job.kind,
            "Model": _model,
            "State": lambda job: job.state,
            "Submitted": lambda job: job.created_at,
        },
        as_json,
        limit,
    )


@app.command()
def submit(spec: Annotated[Path, Argument(metavar="SPEC", help="A JSON file.")], as_json: AsJson = False) -> None:
    """Queue a job of any kind, and print its id."""
    job = connect().jobs.submit(read_spec(spec))
    show_json(job) if as_json else say(job.id)


@app.command()
def show(id: Id, as_json: AsJson = False) -> None:
    """Show a job as it is now."""
    _show(connect().jobs.get(id), as_json)


@app.command()
def wait(id: Id, as_json: AsJson = False) -> None:
    """Follow a job to its end. Ctrl-C leaves it running."""
    _show(connect().jobs.wait(id), as_json)


@app.command()
def cancel(id: Id, as_json: AsJson = False) -> None:
    """Stop a job that has not ended."""
    _show(connect().jobs.cancel(id), as_json)


@app.command()
def download(id: Id, out: Annotated[Path, Option("-o", "--out", metavar="OUT")]) -> None:
    """Save the file that a score job wrote."""
    connect().jobs.download(id, out)


@app.command()
def delete(id: Id) -> None:
    """Delete an ended job and its output."""
    connect().jobs.delete(id)
    say(f"Deleted {id}")


def _model(job: "Job") -> str:
    result = job.result or {}
    return f"{result['model']}@{result['version']}" if "version" in result else str(job.spec.get("model", ""))


def _show(job: "Job", as_json: bool) -> None:
    if as_json:
        show_json(job)
        return
    progress = job.progress and f"{job.progress.stage}, {job.progress.round:,} of at most {job.progress.total:,}"
    show_facts(
        {
            "Id": job.id,
            "Kind": job.kind,
            "State": job.state,
            "Model": _model(job),
            "Data set": job.spec.get("dataset"),
            "Progress": None if job.ended else progress,
            "Submitted": job.created_at,
            "Ended": job.finished_at,
            "Metrics": (job.result or {}).get("metrics"),
            "Error": job.error and job.error.message,
            "Warnings": " ".join(job.warnings),
        }
    )
