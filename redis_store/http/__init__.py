"""The HTTP API and the web page. Needs the extra `http`."""

from redis_store.http.access import Caller, bearer_tokens
from redis_store.http.app import create_app

__all__ = ["Caller", "bearer_tokens", "create_app"]
