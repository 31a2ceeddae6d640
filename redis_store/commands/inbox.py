"""The scripts behind the inbox's methods."""

from typing import NamedTuple

from redis_store.commands.replies import Step, StoredOutcome, StoredRequest
from redis_store.commands.script import Effect, script
from redis_store.formats.codes import Form
from redis_store.formats.keys import Tenant


class Asked(NamedTuple):
    request_id: str
    form: Form
    digest: bytes
    deadline: bytes | None
    routing: bytes | None
    tail: bytes
    event: bytes


@script(Effect.ADDS, receipt=True, batched=True)
def publish(
    tenant: Tenant,
    tenant_name: str,
    session_id: str,
    run_id: bytes,
    is_fresh: bool,
    is_response_run: bool,
    workflow: str,
    checkpoint: str | None,
    deliver: bool,
    seconds: int | None,
    micros: int,
    lease: bytes | None,
    lease_token: bytes,
    reminders: list[bytes],
    requests: list[Asked],
) -> list[StoredRequest]:
    """The deadline is `seconds` and `micros` from now. A new row comes back without its event.

    `is_fresh` says that the run's id was made for this call, so nobody else knows it.
    """


@script(Effect.ADDS, receipt=True)
def set_checkpoint(
    tenant: Tenant,
    session_id: str,
    checkpoint: str,
    run_id: bytes | None,
    is_response_run: bool,
    lease: bytes | None,
    lease_token: bytes,
) -> None: ...


class Responded(NamedTuple):
    """The outcome that this answer has made, or an earlier one.

    With `unchecked_digest` there is none yet: the data must first meet the event's schema.
    """

    outcome: StoredOutcome
    is_new: bool
    replaceable: bytes | None
    unchecked_digest: bytes | None


@script(Effect.ADDS, batched=True)
def respond(
    tenant: Tenant,
    run_id: bytes,
    request_id: str,
    answer: bytes,
    response_run_id: bytes,
    person: str | None,
    identities: bytes,
    fitting_forms: bytes,
    unchecked_forms: bytes | None,
    checked_digest: bytes,
    replaces: bytes,
) -> Responded:
    """It needs no receipt: sent again, it finds its own answer. `replaces` echoes `replaceable`."""


@script(Effect.ADDS, receipt=True)
def assign(
    tenant: Tenant,
    session_id: str,
    request_id: str,
    owner: str,
    assignee: str | None,
    person: str | None,
    identities: bytes,
) -> StoredRequest: ...


@script(Effect.FREES, receipt=True)
def withdraw(tenant: Tenant, session_id: str, request_id: str) -> bool: ...


@script(Effect.FREES, receipt=True)
def cancel(tenant: Tenant, session_id: str, cursor: bytes) -> Step: ...


class RequestName(NamedTuple):
    session_id: str
    request_id: str


@script(Effect.FREES)
def expire_requests(tenant: Tenant, requests: list[RequestName]) -> int: ...


@script(Effect.READS)
def get(tenant: Tenant, session_id: str, request_id: str) -> StoredRequest | None: ...


class Standing(NamedTuple):
    standing: str
    time_left: int  # microseconds
    outcome: StoredOutcome | None


@script(Effect.READS, batched=True)
def get_outcome(tenant: Tenant, session_id: str, request_id: str) -> Standing: ...


class StoredChange(NamedTuple):
    change: bytes
    run_id: bytes
    session_id: str | None
    request_id: str | None
    routing: bytes | None


class Changes(NamedTuple):
    """`position` is that before the first of the changes."""

    position: int
    has_missed: bool
    changes: list[StoredChange]


@script(Effect.READS)
def changes(tenant: Tenant, after: int | None, limit: int) -> Changes: ...


class StoredFailure(NamedTuple):
    kind: bytes
    session_id: str
    request_id: str
    run_id: bytes
    workflow: str
    attempts: int
    error: bytes
    failed_at: bytes


@script(Effect.READS)
def list_failed(
    tenant: Tenant, after: bytes | None, skip: int, take: int
) -> list[StoredFailure]: ...


@script(Effect.READS)
def get_failed(tenant: Tenant, session_id: str, request_id: str) -> StoredFailure | None: ...


@script(Effect.FREES, receipt=True)
def resolve_failed(tenant: Tenant, session_id: str, request_id: str, retries: bool) -> bool: ...
