"""Errors in the shapes that other protocols' clients expect."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from lossforge.errors import LossforgeError
from lossforge.web.errors import as_error, headers_of

Responder = Callable[[Exception], Response]


def errors_as(shape: Callable[[LossforgeError], object]) -> Responder:
    def respond(raised: Exception) -> Response:
        error = as_error(raised)
        return Response(json.dumps(shape(error)), error.status, headers_of(error), "application/json")

    return respond


def route_answering(respond: Responder) -> type[APIRoute]:
    """A kind of route whose failures, a refused key among them, go to `respond`."""

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def handle_or_refuse(request: Request) -> Response:
                try:
                    return await handle(request)
                except Exception as error:
                    return respond(error)

            return handle_or_refuse

    return Route
