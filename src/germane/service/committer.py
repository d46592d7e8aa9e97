"""Commits in groups: requests that arrive during one commit share the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from germane.agent import Agent
from germane.errors import InputError
from germane.service.messages import LARGEST_BATCH, Call, Reply, refusal
from germane.store.transaction import is_refusal

GATHERING_TURNS = 4


class _Request(NamedTuple):
    calls: Sequence[Call]
    replies: asyncio.Future[list[Reply]]


class Committer:
    """The only user of the agent. It works on its own thread, so the server never waits on disk."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._queue: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1, "committer")
        self._draining: asyncio.Task[None] | None = None

    def submit(self, calls: Sequence[Call]) -> asyncio.Future[list[Reply]]:
        """The replies, once they are committed. With no calls, it only visits the store."""
        loop = asyncio.get_running_loop()
        self._queue.append(request := _Request(calls, loop.create_future()))
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return request.replies

    def close(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queue:
            await self._let_gather()
            group, size = [], 0
            while self._queue and size < LARGEST_BATCH:
                group.append(request := self._queue.popleft())
                size += len(request.calls)
            try:
                results = await loop.run_in_executor(self._thread, self._commit, group)
            except Exception as error:
                for request in group:
                    if not request.replies.done():
                        request.replies.set_exception(error)
            else:
                for request, replies in zip(group, results, strict=True):
                    if not request.replies.done():
                        request.replies.set_result(replies)
        self._draining = None

    async def _let_gather(self) -> None:
        """Let the server read the requests that have already reached it. It waits for no others."""
        for _ in range(GATHERING_TURNS):
            before = len(self._queue)
            await asyncio.sleep(0)  # one turn reads them
            await asyncio.sleep(0)  # and the next starts their handlers
            if len(self._queue) == before:
                return

    def _commit(self, group: list[_Request]) -> list[list[Reply]]:
        with self._agent.batch([call.id for request in group for call in request.calls]):
            self._agent.expire()  # in a batch, only as many as one call would
            return [list(map(self._reply, request.calls)) for request in group]

    def _reply(self, call: Call) -> Reply:
        try:
            return call.put_to(self._agent)
        except InputError as error:
            if not is_refusal(error):
                raise
            return refusal(error)
