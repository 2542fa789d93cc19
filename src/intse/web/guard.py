"""What every request must pass, and the headers that every response carries."""

import ipaddress
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 1 << 20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # another run may be served on this port next
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        """`names` are the host names to answer to, besides localhost."""
        self.app, self.names = app, {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refused = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refused or self.app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if not self._is_ours(headers.get("host", "")):
            return refusal(400, "Unknown Host. Use the server's IP address, or give this name to --host.")
        if "transfer-encoding" in headers:  # so that the length below is the whole of the body
            return refusal(411, "A request's body needs a Content-Length.")
        if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return refusal(413, f"A request's body may have at most {MOST_BODY_BYTES:,} bytes.")
        return None

    def _is_ours(self, host: str) -> bool:
        """A web page can point its own name at this machine (DNS rebinding), but not its own IP address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in self.names:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True
