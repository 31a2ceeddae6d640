"""The lease of the handler that is running, so that its `publish` can be fenced."""

from contextvars import ContextVar
from dataclasses import dataclass

from redis_store.storage.keys import Tenant


@dataclass(eq=False)
class Lease:
    tenant: Tenant
    session_id: str
    token: bytes
    # A task that a handler starts inherits its context, and may outlive it.
    is_in_handler: bool = True


current_lease: ContextVar[Lease | None] = ContextVar("redis_store_lease", default=None)


def fence_for(tenant: Tenant) -> tuple[str, bytes]:
    """The session and token that a write in this tenant depends on; empty outside a handler."""
    lease = current_lease.get()
    if lease and lease.is_in_handler and lease.tenant.prefix == tenant.prefix:
        return lease.session_id, lease.token
    return "", b""
