"""Runs as they are stored. lua/include/run_format.lua gives the layout."""

import os
from uuid import UUID

from redis_store.models import RunStatus, WorkflowRun
from redis_store.positions import from_stamp
from redis_store.storage.keys import END

_STAMP, _TEXTS = 7, 15  # where they begin in a run's record
_STATUSES = tuple(RunStatus)
STATUS_CODES = {status: code for code, status in enumerate(_STATUSES)}

# The version (8, custom) and variant bits of a UUID, and 26 fixed bits between them and after.
_RESPONSE_MARK = b"\x8a\x75\xb3\x5e"


def decode(tenant_id: str, run_id: UUID, stored: bytes) -> WorkflowRun:
    status = _STATUSES[stored[0]]
    session, workflow, _, error = stored[_TEXTS:].split(END)
    return WorkflowRun.model_construct(
        tenant_id=tenant_id,
        run_id=run_id,
        session_id=session.decode(),
        workflow_name=workflow.decode(),
        status=status,
        error=error.decode() or None,
        closed_at=from_stamp(stored[_STAMP:]) if status.is_closed else None,
    )


def origin(stored: bytes) -> str | None:
    """The request whose answer started the run."""
    return stored[_TEXTS:].split(END, 3)[2].decode() or None


def new_response_run_id() -> bytes:
    """The id of a run that an answer starts.

    It can be told from other ids, so `publish` knows that such a run was erased rather than
    being new, although an erasure leaves nothing behind.
    """
    random = os.urandom(12)
    return random[:6] + _RESPONSE_MARK + random[6:]


def is_response_run(run_id: UUID) -> bool:
    return run_id.bytes[6:10] == _RESPONSE_MARK
