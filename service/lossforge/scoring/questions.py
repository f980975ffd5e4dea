"""Quantiles and chances, chosen at scoring time."""

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import ModelCard
from lossforge.schemas.questions import Question


def check_question(card: ModelCard, question: Question, output: str = "prediction") -> None:
    param = "quantiles" if question.quantiles else "above"
    if question.is_asked and card.outputs[0].link != "distribution":
        raise InvalidInput(f"Only a model trained with the loss `distribution` or `survival` answers `{param}`.", param)
    if question.is_asked and output != "prediction":
        raise InvalidInput(f"Ask for either the margins or `{param}`.", param)


def answer(bundle: Bundle, margins: Floats, question: Question) -> Floats:
    if question.quantiles:
        return bundle.link.answers.quantiles(margins, question.quantiles)
    assert question.above is not None
    return bundle.link.answers.above(margins, question.above)[:, None]


def answer_names(question: Question) -> list[str]:
    return [f"prediction_{level}" for level in question.quantiles] if question.quantiles else ["prediction"]
