"""Faults in a request's parameters and fields, worded to name the field and say what to do."""

from collections.abc import Sequence
from typing import Any

from starlette.requests import Request

from lossforge.errors import InvalidInput, suggest
from lossforge.schemas.base import NAME_PATTERN

_KINDS = ("train", "score", "evaluate", "drift")
_NAME_RULE = "use up to 100 letters, digits, `_`, `.` and `-`, starting with a letter or digit"


async def refuse_unknown_parameters(request: Request) -> None:
    """A dependency of the whole app. FastAPI itself ignores them, so a mistyped filter would list everything."""
    if request.query_params and (operation := _operation(request)):
        known = [each["name"] for each in operation.get("parameters", []) if each["in"] == "query"]
        for name in request.query_params:
            if name not in known:
                hint = suggest(name, known) if known else "This route takes none."
                raise InvalidInput(f"Unknown parameter `{name[:100]}`. {hint}", name[:100])


def explain_invalid(findings: Sequence[Any], request: Request) -> tuple[str, str | None]:
    """The message, and the first field at fault."""
    sentences: dict[str | None, str] = {}
    # A mistyped name also leaves the right one missing; the typing is what to mention first.
    for finding in sorted(findings[:50], key=lambda finding: finding["type"] != "extra_forbidden"):
        param, sentence = _explain(finding, request)
        sentences.setdefault(param, sentence)
    return " ".join(list(sentences.values())[:3]), next(iter(sentences))


def _explain(finding: dict[str, Any], request: Request) -> tuple[str | None, str]:
    place, *path = finding["loc"]
    if place == "body" and path and path[0] in _KINDS and request.scope["path"].endswith("/jobs"):
        path = path[1:]
    # A failed union adds the name of each member that it tried, which is no part of the request.
    path = [step for step in path if "[" not in str(step) and step not in ("bool", "float", "int", "str")]
    param = ".".join(str(step)[:100] for step in path) or None
    match finding["type"]:
        case "missing":
            return param, f"`{param}` is required." if param else "This route needs a JSON body."
        case "extra_forbidden":
            hint = suggest(str(path[-1]), _siblings(finding["loc"], request)) if path else ""
            return param, f"Unknown field `{param}`. {hint}".strip()
        case "union_tag_invalid" | "union_tag_not_found":
            return "kind", f"`kind` must be one of: {', '.join(_KINDS)}."
        case "string_pattern_mismatch" if finding["ctx"]["pattern"] == NAME_PATTERN:
            return param, f"`{param}`: {_NAME_RULE}."
        case "model_type" | "model_attributes_type" | "dict_type":
            return param, f"{f'`{param}`' if param else 'The body'} must be a JSON object."
    reason = finding["msg"].removeprefix("Value error, ")
    reason = reason if reason.endswith((".", "?", "…")) else f"{reason}."
    return param, f"`{param}`: {reason[0].lower()}{reason[1:]}" if param else f"{reason[0].upper()}{reason[1:]}"


def _operation(request: Request) -> dict[str, Any]:
    """The route's OpenAPI description. The console's pages have none."""
    return dict(request.app.openapi()["paths"].get(request.scope["route"].path, {}).get(request.method.lower(), {}))


def _siblings(location: Sequence[Any], request: Request) -> list[str]:
    """The names allowed where an unknown one stood, read from the route's own OpenAPI description."""
    document, operation = request.app.openapi(), _operation(request)

    def members(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            return members(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        if "oneOf" in schema:
            return {members(kind)["kind"]["const"]: kind for kind in schema["oneOf"]}
        choices = [members(choice) for choice in schema.get("anyOf", [])]
        return next(filter(None, choices), None) or schema.get("properties", {})

    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    for step in location[1:-1]:
        schema = members(schema).get(step, {})
    return list(members(schema))
