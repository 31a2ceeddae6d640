"""What a failed command means: whether to send it again, and what to tell the caller."""

from enum import Enum, auto

from redis import exceptions as redis_errors

from redis_store.errors import (
    ConfigurationError,
    NotConfirmedError,
    StoreError,
    StoreFullError,
    StoreUnavailableError,
)
from redis_store.storage.scripts import RefusedError


class Remedy(Enum):
    NONE = auto()
    SEND_SOURCE = auto()  # the server does not know the script
    AWAIT_MIGRATION = auto()
    RECONNECT = auto()


_PASSING = {"READONLY", "CLUSTERDOWN", "MASTERDOWN", "BUSY", "NOREPLICAS", "MISCONF", "UNBLOCKED"}
_DENIED = (redis_errors.AuthenticationError, redis_errors.AuthorizationError)


def _code(error: Exception) -> str:
    return getattr(error, "status_code", None) or str(error).partition(" ")[0]


def remedy(error: Exception, is_cluster: bool) -> Remedy:
    if isinstance(error, redis_errors.NoScriptError):
        return Remedy.SEND_SOURCE
    if isinstance(error, redis_errors.AskError | redis_errors.TryAgainError):  # and MOVED
        return Remedy.AWAIT_MIGRATION if is_cluster else Remedy.NONE
    if isinstance(error, redis_errors.ResponseError):
        return Remedy.RECONNECT if _code(error) in _PASSING else Remedy.NONE
    if isinstance(error, _DENIED):
        return Remedy.NONE
    is_lost = isinstance(error, redis_errors.RedisError | OSError | NotConfirmedError)
    return Remedy.RECONNECT if is_lost else Remedy.NONE


def public_error(error: Exception, is_cluster: bool) -> StoreError:
    if isinstance(error, StoreError):
        return error
    public = _translate(error, is_cluster)
    public.__cause__ = error
    return public


def _translate(error: Exception, is_cluster: bool) -> StoreError:
    if _code(error) == "REFUSED":
        return RefusedError(str(error))
    if isinstance(error, _DENIED):
        return ConfigurationError(f"Redis refused the user name or password: {error}")
    if isinstance(error, redis_errors.NoPermissionError):
        return ConfigurationError(f"the Redis user lacks a permission: {error}")
    if "DB index" in str(error):
        return ConfigurationError(f"Redis has no such database: {error}")
    if isinstance(error, redis_errors.OutOfMemoryError):
        return StoreFullError("Redis is at maxmemory: erase or purge runs, or give it more memory")
    if isinstance(error, redis_errors.AskError) and not is_cluster:
        return ConfigurationError("the server is part of a cluster: use a redis+cluster:// URL")
    if remedy(error, is_cluster) is not Remedy.NONE:
        return StoreUnavailableError(f"Redis is unavailable: {error}")
    return StoreError(f"Redis refused a command: {error}")
