"""Runs the service until it is told to stop."""

import contextlib
import gc
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

import germane
from germane.errors import InputError
from germane.paths import Location
from germane.service.app import Service
from germane.service.config import Config

SHORTEST_TOKEN = 16
MOST_CONNECTIONS = 4_096
DRAIN_WAIT = 25  # seconds; Kubernetes kills after 30


def serve(
    store: Location,
    config: Config,
    host: str,
    port: int,
    token: str | None,
    on_ready: Callable[[str], None],
) -> None:
    """Serve the agent in `store`. SIGTERM or Ctrl-C answers the requests in hand, then returns."""
    if token is not None and len(token := token.strip()) < SHORTEST_TOKEN:
        raise InputError(f"GERMANE_TOKEN must have at least {SHORTEST_TOKEN} characters")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with (
        _bound(host, port, has_token=token is not None) as listener,
        germane.open(store, *config) as agent,
    ):
        server = make_server(Service(agent, store, token))
        # Uvicorn raises the signal again once it has drained, which would end the process.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        listener.listen(MOST_CONNECTIONS)
        address, port = listener.getsockname()[:2]
        on_ready(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        server.run([listener])


def make_server(app: Any) -> uvicorn.Server:
    gc.freeze()  # or each full collection would stall on all that Numba has loaded
    gc.set_threshold(50_000)  # requests that await a commit would be scanned again and again
    return uvicorn.Server(
        uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=MOST_CONNECTIONS,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_keep_alive=75,  # longer than load balancers keep theirs
            timeout_graceful_shutdown=DRAIN_WAIT,
        )
    )


def _bound(host: str, port: int, has_token: bool) -> socket.socket:
    """Holds the port from the start, but takes no connection until the store is open."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(f"other machines can reach {host}, so set a secret in GERMANE_TOKEN")
        with contextlib.ExitStack() as unless_bound:
            listener = unless_bound.enter_context(socket.socket(family, kind, protocol))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            unless_bound.pop_all()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    return listener
