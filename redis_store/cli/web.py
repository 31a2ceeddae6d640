"""Serving the HTTP application from the command line. Needs the extra `http`."""

import asyncio
import secrets
import signal
import socket
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import click
import uvicorn
from pydantic import BaseModel, Field, ValidationError

from redis_store import AsyncInbox, AsyncRedisRequestStore, InvalidInputError, fields
from redis_store.cli import output, settings
from redis_store.http import Caller, bearer_tokens, create_app

Token = Annotated[str, Field(min_length=16, pattern=r"^[\w.~+/=-]+$")]


class _Entry(BaseModel, extra="forbid"):
    token: Token
    tenant: str
    name: Annotated[str, Field(pattern=r"\S", max_length=128)]
    can_answer: bool = False


class _Tokens(BaseModel, extra="forbid"):
    caller: Annotated[list[_Entry], Field(min_length=1)]
    metrics_token: Token | None = None


def _read_tokens(path: Path) -> _Tokens:
    try:
        tokens = _Tokens.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise InvalidInputError(f"{path}: {fields.explain(error)}") from None
    except ValueError as error:
        raise InvalidInputError(f"{path} must be TOML in UTF-8: {error}") from None
    every = [tokens.metrics_token, *(entry.token for entry in tokens.caller)]
    if len(set(every)) < len(every):
        raise InvalidInputError(f"{path}: a token is used twice")
    return tokens


async def serve(store_arguments: dict[str, Any], host: str, port: int, path: Path | None) -> None:
    tokens = _read_tokens(path) if path else None
    async with AsyncRedisRequestStore.from_url(**store_arguments) as store:
        inbox = AsyncInbox(store)
        if tokens:
            await _serve(inbox, tokens, host, port, lambda url: output.say(f"Serving on {url}"))
        else:
            await serve_one_caller(inbox, settings.tenant(), host, port)


async def serve_one_caller(
    inbox: AsyncInbox, tenant: str, host: str, port: int, *, open_browser: bool = False
) -> None:
    token = secrets.token_urlsafe(24)
    entry = _Entry(token=token, tenant=tenant, name="operator", can_answer=True)

    def announce(url: str) -> None:
        output.say(f"Sign in at {url}#token={token}")
        if open_browser:
            click.launch(f"{url}#token={token}")

    await _serve(inbox, _Tokens(caller=[entry]), host, port, announce)


async def _serve(
    inbox: AsyncInbox, tokens: _Tokens, host: str, port: int, announce: Callable[[str], None]
) -> None:
    callers = {e.token: Caller(e.tenant, e.name, e.can_answer) for e in tokens.caller}
    for caller in callers.values():
        inbox.for_tenant(caller.tenant_id)  # refuses a bad name now
    operators = bearer_tokens({tokens.metrics_token: True}) if tokens.metrics_token else None
    app = create_app(inbox, authenticate=bearer_tokens(callers), authorize_metrics=operators)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # uvicorn raises the signal again once it has stopped; we still have cleaning up to do.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        shown = f"[{host}]" if ":" in host else host
        announce(f"http://{shown}:{listener.getsockname()[1]}/")
        ending = asyncio.create_task(_end_streams(server))
        await server.serve([listener])
        ending.cancel()


async def _end_streams(server: uvicorn.Server) -> None:
    """uvicorn waits for open responses before it stops, and event streams stay open."""
    while not server.should_exit:
        await asyncio.sleep(0.1)
    await asyncio.sleep(1)
    for connection in list(server.server_state.connections):
        connection.transport.close()
