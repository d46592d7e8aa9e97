"""The live report. It reads the whole log, so another process makes it and the writes go on."""

import asyncio
import os
import sys
import time
from typing import Any

import msgspec

import germane
from germane.errors import InputError, StoreError
from germane.paths import Location
from germane.service.logs import log_failure
from germane.store.transaction import is_refusal


class Worth(msgspec.Struct):
    """The finding in sentences, and for each source its price, gain, interval and verdict."""

    finding: list[str]
    sources: list[dict[str, Any]]


class Report(msgspec.Struct):
    page: str
    worth: Worth


class Reporter:
    """Makes one report at a time, and none while the store has not changed."""

    def __init__(self, store: Location) -> None:
        self._store, self._turn = os.fsencode(store), asyncio.Lock()
        self._latest: Report | None = None
        self._position, self._started = 0, 0.0

    async def report(self, position: int) -> Report:
        """A report on the journal up to `position` at least."""
        asked = time.monotonic()
        async with self._turn:
            if self._latest is None or (position != self._position and self._started < asked):
                started, self._latest = time.monotonic(), await self._make()
                self._position, self._started = position, started
            return self._latest

    async def _make(self) -> Report:
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe
        )
        try:
            # The store's URL goes by a pipe, not as an argument: it may hold a password.
            output, _ = await child.communicate(self._store)
        finally:
            if child.returncode is None:
                child.kill()
        if child.returncode:
            raise StoreError("the report could not be made; the server's log says why")
        return msgspec.json.decode(output, type=Report)


def make_report(store: Location) -> Report:
    from germane.report.pages import notice_page, worth_page
    from germane.worth import finding

    with germane.open(store) as agent:
        try:
            frame = agent.worth()
        except InputError as error:
            if not is_refusal(error):
                raise
            empty = "No case has been decided yet."
            return Report(notice_page("What each source is worth", empty), Worth([empty], []))
        return Report(worth_page(agent, frame), Worth(finding(frame), frame.to_dicts()))


if __name__ == "__main__":
    try:
        report = make_report(os.fsdecode(sys.stdin.buffer.read()))
    except Exception as failure:
        log_failure(failure)
        sys.exit(1)
    sys.stdout.buffer.write(msgspec.json.encode(report))
