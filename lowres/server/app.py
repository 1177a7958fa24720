"""Assembling and running the server."""

import logging
import socket
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse
from starlette.staticfiles import StaticFiles

from lowres.server.guards import RequestGuard, is_loopback
from lowres.server.routes import Routes
from lowres.server.service import TranslationService
from lowres.server.uploads import DocumentStore
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)

_STATIC_DIRECTORY = Path(__file__).with_name("static")


async def _format_error(request: Request, error: Exception) -> JSONResponse:
    """Return LibreTranslate's error body. Unexpected errors are logged, and not disclosed."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, ValidationError):
        detail = error.errors()[0]
        field = detail["loc"][0] if detail["loc"] else "Invalid request"
        return JSONResponse({"error": f"{field}: {detail['msg']}."}, 400)
    if isinstance(error, LowresError):
        return JSONResponse({"error": str(error)}, 400)
    return JSONResponse({"error": "Internal error. The server's log has the cause."}, 500)


def build_app(routes: Routes, has_api_key: bool) -> FastAPI:
    """Return the ASGI application: `routes`, the page and the request guard."""
    app = FastAPI(openapi_url=None)  # FastAPI's documentation pages load scripts from a CDN.
    app.include_router(routes.router)
    app.get("/")(lambda: FileResponse(_STATIC_DIRECTORY / "index.html"))
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))
    for error_class in (HTTPException, ValidationError, LowresError, Exception):
        app.add_exception_handler(error_class, _format_error)
    app.add_middleware(RequestGuard, has_api_key=has_api_key)
    return app


def run_server(
    directories: Sequence[Path],
    host: str,
    port: int,
    corrections_directory: Path,
    api_key: str | None,
) -> None:
    """Serve the runs or bundles in `directories` until interrupted. Port 0 selects a free port."""
    if not api_key and not is_loopback(host):
        raise LowresError(
            f"--host {host} is reachable from other machines. Set LOWRES_API_KEY or --api-key."
        )
    service = TranslationService(directories)
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise LowresError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # asyncio disables Nagle's algorithm only on sockets that it creates. Connections inherit this.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, closing(DocumentStore()) as documents:
        routes = Routes(service, documents, corrections_directory, api_key)
        config = uvicorn.Config(build_app(routes, bool(api_key)), log_level="warning", ws="none")
        authority = f"[{host}]" if is_ipv6 else host
        directions = ", ".join(map(str, service.translators))
        logger.info("Serving %s. Corrections go to %s.", directions, corrections_directory)
        print(f"http://{authority}:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(config).run([listener])
