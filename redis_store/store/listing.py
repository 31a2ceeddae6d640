"""Reading a tenant's rows: pages and counts of its listings, and the rows of a run."""

import re
from collections.abc import Callable
from typing import Any, TypedDict
from uuid import UUID

from redis_store import fields
from redis_store.errors import InvalidInputError, StoreError, StoreUnavailableError
from redis_store.models import WorkflowRequestQuery, WorkflowRequestState
from redis_store.positions import from_cursor
from redis_store.storage import rows
from redis_store.storage.keys import Tenant
from redis_store.store.backend import Backend
from redis_store.transport.link import Call
from redis_store.transport.wires import Argument

_MAX_SKIP = 1 << 40
# Restricted users and Redis 7.0 clusters may not SORT by pattern. 7.0 has other words in a script.
_SORT_IS_DENIED = re.compile("sort|user executing the script", re.IGNORECASE)
_FIRST_PAGE = WorkflowRequestQuery()
_validate_query: Callable[[Any], WorkflowRequestQuery]
_validate_query = WorkflowRequestQuery.__pydantic_validator__.validate_python


class QueryFields(TypedDict, total=False):
    """The fields of a WorkflowRequestQuery, as keywords."""

    state: WorkflowRequestState | str
    workflow_name: str | None
    skip: int
    take: int
    after: str | None


def query_of(query: WorkflowRequestQuery | None, keywords: QueryFields) -> WorkflowRequestQuery:
    if query is None:
        return fields.check("", _validate_query, keywords) if keywords else _FIRST_PAGE
    if not isinstance(query, WorkflowRequestQuery):
        raise InvalidInputError("query: must be a WorkflowRequestQuery")
    return fields.check("", _validate_query, {**vars(query), **keywords})


def window(after: str | None, skip: int, take: int) -> tuple[bytes, int, int]:
    position = fields.check("after", from_cursor, after) if after else b""
    return position, min(max(skip, 0), _MAX_SKIP), min(max(take, 1), fields.MAX_PAGE)


async def count(backend: Backend, tenant: Tenant, query: WorkflowRequestQuery) -> int:
    listing = tenant.listing(query.state, query.workflow_name)
    size: int = await backend.link.call(Call(tenant.partition, (b"ZCARD", listing)))
    return size


async def page(
    backend: Backend, tenant: Tenant, query: WorkflowRequestQuery, *, with_events: bool
) -> list[Any]:
    """The stored rows, each followed by its event if asked."""
    listing = tenant.listing(query.state, query.workflow_name)
    after, skip, take = window(query.after, query.skip, query.take)
    found = await _by_sort(backend, tenant, listing, after, skip, take, with_events)
    if found is not None:
        return found

    found, width = [], 1 + with_events
    while True:
        short_after, *more = await backend.run(
            "page", tenant, listing, after, skip, take - len(found) // width, int(with_events)
        )
        found += more
        if not short_after:
            return found
        after, skip = short_after, 0


async def rows_of_run(backend: Backend, tenant: Tenant, run_id: UUID) -> list[bytes]:
    run = tenant.run_key(run_id)
    found = await _by_sort(backend, tenant, run, b"", 1, fields.MAX_ROWS_PER_RUN, False)
    return await backend.run("list_by_run", tenant, run_id.bytes) if found is None else found


async def _by_sort(
    backend: Backend,
    tenant: Tenant,
    key: bytes,
    after: bytes,
    skip: int,
    take: int,
    with_events: bool,
) -> list[Any] | None:
    """The rows for a range of the row ids at `key`, or None if SORT_RO cannot tell them."""
    if not backend.can_sort:
        return None
    command: tuple[Argument, ...]
    command = (b"SORT_RO", key, b"BY", b"nosort", b"LIMIT", skip, take, b"GET", tenant.row_pattern)
    if with_events:
        command += (b"GET", tenant.event_pattern)
    if after:
        call = backend.link.script("sort_behind", tenant.partition, *command, after)
    else:
        call = Call(tenant.partition, command)
    try:
        found: list[Any] = await backend.link.call(call)
    except StoreUnavailableError:
        raise
    except StoreError as error:
        if _SORT_IS_DENIED.search(str(error)):
            backend.can_sort = False
        return None
    return found if all(found) or (with_events and _lacks_nothing(found)) else None


def _lacks_nothing(found: list[Any]) -> bool:
    """A nil may be a key in mid-migration, unless it is the event of a row that never had one."""
    pairs = zip(found[::2], found[1::2], strict=True)
    return all(row and (event or not rows.is_published(row)) for row, event in pairs)
