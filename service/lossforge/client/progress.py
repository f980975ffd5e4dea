"""Telling the caller how far a transfer or a job has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Step(NamedTuple):
    """`done` and `total` count bytes, rounds, trials or rows. `total` is None while it is unknown."""

    stage: str
    done: int = 0
    total: int | None = None
    detail: str = ""


Watcher = Callable[[Step], None]


@contextmanager
def watching(progress: bool | Watcher) -> Iterator[Watcher]:
    """True draws a bar on standard error, if that is a terminal or a notebook."""
    if callable(progress):
        yield progress
        return
    if progress:
        from rich.console import Console

        console = Console(stderr=True)
    if not progress or not (console.is_interactive or console.is_jupyter):
        yield lambda _: None
        return
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    stage, detail = (TextColumn(text, markup=False) for text in ("{task.description:<9}", "{task.fields[detail]}"))
    columns = (SpinnerColumn(), stage, BarColumn(24), TimeElapsedColumn(), detail)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:

        def draw(step: Step) -> None:
            if [task.description for task in bars.tasks] != [step.stage]:
                for task in bars.task_ids:
                    bars.remove_task(task)
                bars.add_task(step.stage, total=step.total, detail=step.detail)
            bars.update(bars.task_ids[0], completed=step.done, total=step.total, detail=step.detail)

        yield draw


def transfer(stage: str, done: int, total: int | None) -> Step:
    return Step(stage, done, total, f"{done / 1e6:,.1f}{f' of {total / 1e6:,.1f}' if total else ''} MB")
