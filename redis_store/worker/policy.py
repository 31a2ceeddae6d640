"""A worker's settings."""

from dataclasses import dataclass
from datetime import timedelta
from typing import TypedDict

from redis_store import fields
from redis_store.errors import InvalidInputError

LONGEST_BACKOFF = timedelta(minutes=5)


class WorkerOptions(TypedDict, total=False):
    """The keywords of a worker's constructor. docs/api.md explains them."""

    lease: timedelta
    max_attempts: int
    concurrency: int
    backoff: timedelta
    retention: timedelta | None
    poll_interval: timedelta


@dataclass(frozen=True, kw_only=True)
class Policy:
    lease: timedelta = timedelta(seconds=30)
    max_attempts: int = 5
    concurrency: int = 8
    backoff: timedelta = timedelta(seconds=1)
    retention: timedelta | None = timedelta(days=30)
    poll_interval: timedelta = timedelta(seconds=5)

    def __post_init__(self) -> None:
        fields.check("backoff", fields.duration, self.backoff)
        fields.check_optional("retention", fields.duration, self.retention)
        for name in ("lease", "poll_interval"):
            value = fields.check(name, fields.duration, getattr(self, name))
            if not timedelta(milliseconds=10) <= value <= timedelta(days=1):
                raise InvalidInputError(f"{name}: must be between 10 milliseconds and a day")
        for name in ("max_attempts", "concurrency"):
            if fields.check(name, fields.integer, getattr(self, name)) < 1:
                raise InvalidInputError(f"{name}: must be at least 1")


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)
