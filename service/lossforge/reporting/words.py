"""How names and numbers read on the page."""

import math
from typing import Any

from lossforge.schemas.models import ModelCard
from lossforge.tasks.metrics import METRICS

UNDEFINED = "n/a"


def number(value: float | None, signed: bool = False) -> str:
    """Four significant digits, but never fewer than the whole number has."""
    if value is None:
        return UNDEFINED
    sign, size = "+" if signed and value else "", abs(value)
    if size and not 1e-5 <= size < 1e12:
        text = f"{value:{sign}.3g}"
    else:
        decimals = min(max(3 - math.floor(math.log10(size)), 0), 6) if size % 1 else 0
        text = f"{value + 0.0:{sign},.{decimals}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.{2 if 0 < abs(value) < 0.01 else 1}%}".replace("-", "\N{MINUS SIGN}")


def metric_name(name: str) -> str:
    return METRICS[name].title if name in METRICS else name.replace("_", " ").capitalize()


def metric_value(value: float | None, name: str, difference: bool = False) -> str:
    if name not in METRICS or not METRICS[name].percent:
        return number(value, difference)
    if difference and value is not None:
        return f"{100 * value:+.2f} pt".replace("-", "\N{MINUS SIGN}")
    return percent(value)


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def setting(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {setting(item)}" for name, item in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def loss(card: ModelCard) -> str:
    objective = card.spec.get("objective")
    if not isinstance(objective, dict):
        return UNDEFINED
    name, params = objective.get("loss") or objective.get("formula"), objective.get("params")
    return f"{name} ({setting(params)})" if params else str(name)
