"""Pages and counts of a tenant's listings."""

from typing import Any, TypedDict

from redis_store import fields
from redis_store.cursors import from_cursor
from redis_store.errors import InvalidInputError, StoreError, StoreUnavailableError
from redis_store.models import WorkflowRequestQuery, WorkflowRequestState
from redis_store.storage import rows
from redis_store.storage.keys import Tenant
from redis_store.store.backend import Backend
from redis_store.transport.link import Call

_MAX_SKIP = 1 << 40


class QueryFields(TypedDict, total=False):
    """The fields of a WorkflowRequestQuery, as keywords."""

    state: WorkflowRequestState | str
    workflow_name: str | None
    skip: int
    take: int
    after: str | None


def query_of(query: WorkflowRequestQuery | None, keywords: QueryFields) -> WorkflowRequestQuery:
    if query is not None and not isinstance(query, WorkflowRequestQuery):
        raise InvalidInputError("query: must be a WorkflowRequestQuery")
    values = keywords if query is None else {**vars(query), **keywords}
    return fields.check("", WorkflowRequestQuery.model_validate, values)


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
    if backend.can_sort and not after:
        command = (b"SORT_RO", listing, b"BY", b"nosort", b"LIMIT", skip, take)
        gets = (b"GET", tenant.row_pattern, b"GET", tenant.event_pattern)
        call = Call(tenant.partition, command + (gets if with_events else gets[:2]))
        try:
            found: list[Any] = await backend.link.call(call)
        except StoreUnavailableError:
            raise
        except StoreError as error:
            # Restricted users and Redis 7.0 clusters may not SORT by pattern.
            backend.can_sort = "sort" not in str(error).lower()
        else:
            if None not in found or (with_events and _lacks_nothing(found)):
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


def _lacks_nothing(found: list[Any]) -> bool:
    """A nil may be a key in mid-migration, unless it is the event of a row that never had one."""
    pairs = zip(found[::2], found[1::2], strict=True)
    return all(row and (event or not rows.is_published(row)) for row, event in pairs)
