"""Listening for requests."""

import ipaddress
import logging
import socket
from typing import TYPE_CHECKING

from intse.errors import IntseError, import_extra

if TYPE_CHECKING:
    from uvicorn import Server

    from intse.run import Run

log = logging.getLogger("intse")

_MOST_CONNECTIONS = 512
_SECONDS_TO_FINISH = 5


def serve(run: Run, host: str, port: int) -> None:
    """Answer until interrupted."""
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        server = server_for(run, [host] if bound.is_loopback else [host, socket.gethostname()])
        if not bound.is_loopback:
            log.warning("There is no login: anyone who can reach this port can read the graph.")
        shown = "localhost" if bound.is_unspecified else f"[{bound}]" if bound.version == 6 else address
        log.info("Serving at http://%s:%d/ until Ctrl+C.", shown, port)
        server.run([listener])


def server_for(run: Run, names: list[str]) -> Server:
    uvicorn = import_extra("uvicorn", "serve")
    import_extra("fastapi", "serve")
    from intse.web.app import create_app

    config = uvicorn.Config(
        create_app(run, names),
        log_level="warning",
        ws="none",
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise IntseError(f"port must be from 0 to 65535, not {port}.")
    if not host:  # the socket library would take it for every address
        raise IntseError("host is empty. Give 127.0.0.1 for this machine alone, or 0.0.0.0 for any.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise IntseError(
            f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host."
        ) from error
    # Otherwise a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
