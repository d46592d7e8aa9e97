"""The routes, and what every request passes through."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from litestar import Litestar, Response, asgi, get
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp

from germane.agent import Agent
from germane.errors import StoreError
from germane.paths import Location
from germane.service import gate, openapi
from germane.service.committer import Committer
from germane.service.exchange import HEADERS_BY_STATUS, explained, posted_body, send_json
from germane.service.logs import log_failure
from germane.service.messages import CALLS, Refusal, batch_of, decode
from germane.service.metrics import Metrics
from germane.service.reports import Report, Reporter, Worth

TICK = 1.0  # seconds between an idle server's visits to the store, for deadlines and replicas
HEALTH_WAIT = 5.0

BROWSER_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Service:
    """An ASGI application for one agent."""

    def __init__(self, agent: Agent, store: Location, token: str | None = None) -> None:
        self._agent, self._token = agent, None if token is None else token.encode()
        self._committer, self._reporter = Committer(agent), Reporter(store)
        self._metrics = Metrics(agent)
        routes = [route for name in CALLS for route in self._calls(name)] + self._pages()
        self._paths = {path for route in routes for path in route.paths}
        self._router: ASGIApp = Litestar(
            routes,
            lifespan=[self._running],
            exception_handlers={Exception: _failure},
            logging_config=None,
            openapi_config=None,
            debug=False,
        )

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self._router(scope, receive, send)
        started, path, status = time.perf_counter(), scope["path"], 0

        def sending(message: Any) -> Any:
            nonlocal status
            if "status" in message:
                status = message["status"]
                if scope["method"] == "GET":
                    message["headers"] = [*message["headers"], *BROWSER_HEADERS]
            return send(message)

        refused = gate.turned_away(scope["method"], path, dict(scope["headers"]), self._token)
        if refused is None:
            await self._router(scope, receive, sending)
        else:
            await send_json(sending, refused)
        label = path if path in self._paths else "other"
        return self._metrics.request(label, status, time.perf_counter() - started)

    def _calls(self, name: str) -> list[Any]:
        call, submit = CALLS[name][0], self._committer.submit
        one, many = msgspec.json.Decoder(call), msgspec.json.Decoder(batch_of(call))

        @asgi(f"/{name}", copy_scope=False)
        async def single(scope: Any, receive: Any, send: Any) -> None:
            [reply] = await submit([decode(one, await posted_body(scope, receive))])
            await send_json(send, reply)

        @asgi(f"/batch/{name}", copy_scope=False)
        async def batch(scope: Any, receive: Any, send: Any) -> None:
            replies = await submit(decode(many, await posted_body(scope, receive)))
            self._metrics.batch(name, replies)
            await send_json(send, replies)

        return [single, batch]

    def _pages(self) -> list[Any]:
        description = openapi.describe(needs_token=self._token is not None)

        @get("/", media_type="text/html")
        async def report() -> str:
            return (await self._report()).page

        @get("/worth")
        async def worth() -> Worth:
            return (await self._report()).worth

        @get("/problem", sync_to_thread=True)
        def problem() -> dict[str, Any]:
            return self._agent.problem.to_dict()

        @get("/health")
        async def health() -> dict[str, str]:
            try:
                await asyncio.wait_for(self._committer.submit([]), HEALTH_WAIT)
            except TimeoutError:
                raise StoreError(f"the store has not answered in {HEALTH_WAIT:g} s") from None
            return {"status": "ok"}

        @get("/metrics", media_type=Metrics.content_type)
        async def metrics() -> bytes:
            return self._metrics.text()

        @get("/openapi.json")
        async def described() -> dict[str, Any]:
            return description

        return [report, worth, problem, health, metrics, described]

    async def _report(self) -> Report:
        await self._committer.submit([])  # catches up with other replicas
        return await self._reporter.report(self._agent.position)

    @contextlib.asynccontextmanager
    async def _running(self, _: Litestar) -> AsyncIterator[None]:
        ticking = asyncio.create_task(self._tick())
        yield
        ticking.cancel()
        self._committer.close()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            try:
                await self._committer.submit([])
            except Exception as error:
                log_failure(error)


def _failure(_: object, error: Exception) -> Response[Refusal]:
    refused = explained(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    headers = headers or HEADERS_BY_STATUS.get(refused.status)
    return Response(
        refused, status_code=refused.status, headers=headers, media_type="application/json"
    )
