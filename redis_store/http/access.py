"""Who is calling."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

from fastapi import Request

from redis_store.http.problems import Problem

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    tenant_id: str
    name: str
    can_answer: bool


Authenticate = Callable[[Request], Awaitable[Caller | None]]


def _bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def bearer_tokens(holders: Mapping[str, T]) -> Callable[[Request], Awaitable[T | None]]:
    """An `authenticate` function for a fixed set of tokens."""
    # Looked up by hash, so that the time taken says nothing about a token.
    by_hash = {
        sha256(token.encode()).digest(): holder for token, holder in holders.items() if token
    }

    async def authenticate(request: Request) -> T | None:
        return by_hash.get(sha256(_bearer_token(request).encode()).digest())

    return authenticate


async def identify(authenticate: Authenticate, request: Request) -> Caller:
    # A browser adds cookies to another site's requests by itself, but never a bearer token.
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_foreign and not _bearer_token(request):
        raise Problem(403, "foreign_site", "requests from other sites need a bearer token")
    caller = await authenticate(request)
    if caller is None:
        raise unauthenticated()
    return caller


def unauthenticated() -> Problem:
    return Problem(401, "unauthenticated", "sign in first", {"WWW-Authenticate": "Bearer"})
