"""The routes, as an ASGI application."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.resources import files
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from streamnb.consumers.errors import BadSetting, Unavailable, UserError
from streamnb.consumers.records.predictions import Shape, encode_lines, encode_one
from streamnb.consumers.records.results import Results
from streamnb.consumers.server.backend import Refused
from streamnb.consumers.server.http.description import ModelDescription
from streamnb.consumers.server.http.guard import Rejection, check_access
from streamnb.consumers.server.http.requests import Request, rejection_of
from streamnb.consumers.server.service import Service
from streamnb.consumers.serving.settings import by_class

log = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Response]]

_JSON = "application/json"
_MOST_REASONS = 1000
_Setting = float | str | None
_FILES = {
    "/": ("server/console/index.html", "text/html"),
    "/console.css": ("server/console/console.css", "text/css"),
    "/console.js": ("server/console/console.js", "text/javascript"),
    "/report.css": ("reports/report.css", "text/css"),
    "/openapi.json": ("server/http/openapi.json", _JSON),
}
# They tell nothing of the model, and a browser or an orchestrator asks for them with no token.
_PUBLIC = {*_FILES, "/healthz", "/readyz"}
_GET_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    ),
]


class Application:
    def __init__(self, service: Service, token: str | None) -> None:
        self._service, self._token = service, token.encode() if token else None
        self._description, self._shape = ModelDescription(), Shape(service.backend.model_name)
        self._routes: dict[str, dict[str, Handler]] = {
            "/predict": {"POST": self._predict},
            "/learn": {"POST": self._learn},
            "/settings": {"GET": self._settings, "PATCH": self._change_settings},
            "/status": {"GET": self._status},
            "/model": {"GET": self._model},
            "/traffic": {"GET": self._traffic},
            "/metrics": {"GET": self._metrics},
            # It listens only once the model has caught up, and can answer from then on.
            "/healthz": {"GET": _constant(b"200 OK\n", "text/plain")},
            "/readyz": {"GET": _constant(b"200 OK\n", "text/plain")},
        }
        for path, (name, media_type) in _FILES.items():
            content = files("streamnb.consumers").joinpath(name).read_bytes()
            self._routes[path] = {"GET": _constant(content, media_type)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(dict(scope["headers"]), scope["query_string"])
        buffers = self._service.buffers
        try:
            try:
                handler = self._route(request, scope["method"], scope["path"])
                await request.read_body(receive, buffers)
                response = await handler(request)
            except (Rejection, UserError) as error:
                response = error_response(error, request.is_list)
            if scope["method"] != "POST":
                response.raw_headers += _GET_HEADERS
            await response(scope, receive, send)
        except ClientDisconnect:
            log.debug("A client has gone before its answer")
        finally:
            buffers.give_back(request.size)

    def predict_directly(self, request: Request) -> bytes:
        """For one message in a POST to /predict. Raises Rejection or UserError."""
        check_access(request.headers, self._token)
        return encode_one(self._results(request), self._shape)

    def _route(self, request: Request, method: str, path: str) -> Handler:
        check_access(request.headers, self._token, path in _PUBLIC)
        if not (methods := self._routes.get(path)):
            raise Rejection(404, "not_found", "there is no such path; /openapi.json lists them")
        if not (handler := methods.get("GET" if method == "HEAD" else method)):
            allowed = ", ".join(methods)
            raise Rejection(405, "wrong_method", f"{path} takes {allowed}", {"allow": allowed})
        return handler

    async def _predict(self, request: Request) -> Response:
        return _predictions(self._results(request), self._shape, request.is_list)

    def _results(self, request: Request) -> Results:
        service, explain = self._service, request.count("explain", 0, _MOST_REASONS)
        return service.predict(request.messages(service.format), explain=explain, interface="http")

    async def _learn(self, request: Request) -> Response:
        service, explain = self._service, request.count("explain", 0, _MOST_REASONS)
        messages = request.messages(service.format)
        results = await service.learn(messages, explain=explain, interface="http")
        return _predictions(results, self._shape, request.is_list)

    async def _settings(self, _: Request) -> Response:
        return _json(self._service.served.settings.values)

    async def _change_settings(self, request: Request) -> Response:
        changes = request.json(dict[str, _Setting | dict[str, _Setting]])
        await self._service.change_settings(by_class(changes, self._service.served.settings.names))
        return await self._settings(request)

    async def _status(self, _: Request) -> Response:
        backend = self._service.backend
        with backend.replica.lock:
            return _json(self._service.monitor.traffic().added_to(backend.status()))

    async def _model(self, request: Request) -> Response:
        return _json(self._description.of(self._service.replica, request.count("top", 10, 100)))

    async def _traffic(self, _: Request) -> Response:
        service, monitor = self._service, self._service.monitor
        return _json(
            {
                "predictions": sum(monitor.predictions.values()),
                "labels": service.n_labels,
                "refusals": service.n_refusals,
                "verdicts": dict(monitor.verdicts),
            }
        )

    async def _metrics(self, _: Request) -> Response:
        content = generate_latest(self._service.monitor.registry)
        return Response(content, media_type=CONTENT_TYPE_LATEST)


def _constant(content: bytes, media_type: str) -> Handler:
    async def handler(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return handler


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content, enc_hook=str), status, headers, _JSON)


def _predictions(results: Results, shape: Shape, is_list: bool) -> Response:
    if not is_list:
        return Response(encode_one(results, shape), media_type=_JSON)

    async def parts() -> AsyncIterator[bytes]:
        """With many classes, the answer can be far larger than the request."""
        before = b"["
        for lines in encode_lines(results, None, shape):
            yield before + lines[:-1].replace(b"\n", b",\n")
            before = b",\n"
        yield b"]\n" if results.accepted else b"[]\n"

    return StreamingResponse(parts(), media_type=_JSON)


def error_response(error: Rejection | UserError, is_list: bool = False) -> Response:
    more = {}
    if isinstance(error, Refused):
        more = {"index": error.index} if is_list else {}
        error = rejection_of(error.refusal, f"message {error.index}: " * is_list)
    elif isinstance(error, Unavailable):
        error = Rejection(503, "unavailable", str(error), {"retry-after": "1"})
    elif isinstance(error, BadSetting):
        error = Rejection(422, "bad_setting", str(error))
    elif not isinstance(error, Rejection):
        error = Rejection(500, "failed", str(error))
    return _json({"error": str(error), "reason": error.reason, **more}, error.status, error.headers)
