"""ASGI middleware that rejects cross-site, oversized and excess requests before any work."""

import asyncio
import ipaddress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowres.server import limits

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Return whether the host name or address `host` can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _strip_port(authority: str) -> str:
    host, _, port = authority.rpartition(":")
    return host if host and port.isdigit() else authority


class RequestGuard:
    """Without an API key, only loopback `Host` headers are accepted, which stops DNS rebinding."""

    def __init__(self, app: ASGIApp, has_api_key: bool) -> None:
        self._app = app
        self._has_api_key = has_api_key
        self._pending_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_upload = scope["path"] == "/translate_file"
        max_bytes = limits.MAX_UPLOAD_BYTES if is_upload else limits.MAX_BODY_BYTES
        too_large = HTTPException(400, f"The request is larger than {max_bytes >> 20} MB.")
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            try:
                message = await asyncio.wait_for(receive(), limits.BODY_TIMEOUT_SECONDS)
            except TimeoutError:
                raise HTTPException(400, "The request body stopped arriving.") from None
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise too_large
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        is_post = scope["method"] == "POST"
        error = self._find_error(headers, is_post)
        if error is None and int(headers.get("content-length", 0)) > max_bytes:
            error = too_large
        if error:
            await JSONResponse({"error": error.detail}, error.status_code)(scope, receive, send)
        elif is_post:
            self._pending_count += 1
            try:
                await self._app(scope, receive_within_limit, send_with_headers)
            finally:
                self._pending_count -= 1
        else:
            await self._app(scope, receive, send_with_headers)

    def _find_error(self, headers: Headers, is_post: bool) -> HTTPException | None:
        host = headers.get("host", "")
        if not self._has_api_key and not is_loopback(_strip_port(host)):
            return HTTPException(403, "Without an API key, the Host header must be a loopback one.")
        if not is_post:
            return None
        if "origin" in headers and headers["origin"] not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "Requests from another site's page are refused.")
        if self._pending_count >= limits.MAX_PENDING_REQUESTS:
            return HTTPException(429, f"{self._pending_count} requests are waiting. Retry later.")
        return None
