"""The template and what it is given. All markup is in the templates, where every value is escaped."""

import json
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from pydantic import ValidationError

from lossforge.bundle import Bundle
from lossforge.reporting import plots, words
from lossforge.reporting.chart import Scale
from lossforge.schemas.report import Report
from lossforge.tasks import task_of_card


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=words.number,
        percent=words.percent,
        sentence=words.sentence,
        metric_name=words.metric_name,
        metric_value=words.metric_value,
    )
    environment.globals.update(plots=plots, words=words, Scale=Scale)
    return environment.get_template("report.html")


def render_html(name: str, version: int, bundle: Bundle) -> str:
    try:
        report = Report.model_validate(bundle.report)
    except ValidationError:
        report = None  # a bundle can be written without one, and its card is still worth showing
    lines = (json.dumps({key: value}, ensure_ascii=False)[1:-1] for key, value in bundle.card.spec.items())
    spec = "{\n  " + ",\n  ".join(lines) + "\n}"
    card = bundle.card
    return _template().render(name=name, version=version, card=card, task=task_of_card(card), report=report, spec=spec)
