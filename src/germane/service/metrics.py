"""What Prometheus is told. No label holds anything that a caller wrote."""

import functools
from collections.abc import Sequence
from typing import Any

import prometheus_client as prometheus

from germane.agent import Agent
from germane.service.messages import Refusal, Reply

SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    content_type = "text/plain; version=0.0.4"

    def __init__(self, agent: Agent) -> None:
        registry = self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        requests = prometheus.Histogram(
            "germane_request_seconds",
            "Time from a request's arrival to its answer.",
            ("path", "status"),
            registry=registry,
            buckets=SECONDS,
        )
        self._requests = functools.cache(requests.labels)
        self._calls = prometheus.Counter(
            "germane_batched_calls", "Calls in batches.", ("call", "outcome"), registry=registry
        )
        prometheus.Gauge(
            "germane_journal_position",
            "Journal entries applied by this replica.",
            registry=registry,
        ).set_function(lambda: agent.position)

    def request(self, path: str, status: int, seconds: float) -> None:
        self._requests(path, status).observe(seconds)

    def batch(self, call: str, replies: Sequence[Reply]) -> None:
        kinds: list[Any] = list(map(type, replies))
        refused = kinds.count(Refusal)
        self._calls.labels(call, "refused").inc(refused)
        self._calls.labels(call, "done").inc(len(replies) - refused)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)
