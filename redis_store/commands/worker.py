"""The scripts of a worker. Durations are microseconds, and a handler is its kind and workflow."""

from typing import NamedTuple

from redis_store.commands.replies import StoredOutcome
from redis_store.commands.script import Effect, script
from redis_store.formats.keys import Partition


class ReadyIn(NamedTuple):
    """Until a delivery can be claimed, and until a suspect one can."""

    usual: int
    suspect: int


class Swept(NamedTuple):
    sweep_in: int
    ready_in: ReadyIn


@script(Effect.FREES)
def sweep(
    partition: Partition, record: bytes, worker: str, lifetime: int, handlers: list[bytes]
) -> Swept:
    """Others may count on the worker's handlers for `lifetime`."""


class Claim(NamedTuple):
    tenant_name: str | None
    lease: bytes
    handler: bytes
    number: int
    due: bytes  # a reminder's time, as a score
    attempt: int
    is_suspect: bool
    outcome: StoredOutcome


class Claims(NamedTuple):
    ready_in: ReadyIn
    claimed: list[Claim]


@script(Effect.FREES, receipt=True)
def claim(
    partition: Partition,
    token: bytes,
    limit: int,
    takes_suspect: bool,
    duration: int,
    max_attempts: int,
    backoff: bytes,
    longest_backoff: int,
    run_id_stem: bytes,
    handlers: list[bytes],
) -> Claims:
    """`backoff` is in digits. With one more byte, `run_id_stem` makes a fresh id for a run."""


@script(Effect.FREES)
def renew(partition: Partition, lease: bytes, token: bytes, duration: int) -> bool: ...


@script(Effect.FREES, batched=True)
def finish(
    partition: Partition, lease: bytes, token: bytes, error_name: str | None, error_text: bytes
) -> bool: ...


@script(Effect.FREES)
def retain(partition: Partition, retention: int, is_given: bool) -> bool:
    """Replies whether more may be due."""
