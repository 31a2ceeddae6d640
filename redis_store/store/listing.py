"""Reading a tenant's listings: pages and counts."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from redis_store.commands import reading
from redis_store.errors import StoreError, StoreUnavailableError
from redis_store.formats import decisions
from redis_store.formats.codes import Listing
from redis_store.formats.keys import Tenant
from redis_store.formats.rows import DECISION, EVENT, MARK, ROUTING, ROW
from redis_store.models import WorkflowRequestQuery, WorkflowRequestState
from redis_store.positions import HISTORY_MARK, NEVER, from_stamp, to_score, to_stamp
from redis_store.store.backend import Backend
from redis_store.store.columns import Columns, Page
from redis_store.store.queries import HISTORY, Listings, listings_of, window
from redis_store.store.scanning import Cursor
from redis_store.transport.connections import pack
from redis_store.transport.requests import Request

# What a page reads of each row. One with events also has the routing, if the tenant has any.
RECORDS: Columns = (ROW,)
REQUESTS: Columns = (ROW, EVENT)
OUTCOMES: Columns = (ROW, EVENT, MARK, DECISION)


async def count(
    backend: Backend,
    tenant: Tenant,
    query: WorkflowRequestQuery,
    kinds: tuple[Listing, ...] | None = None,
) -> int:
    listings = listings_of(tenant, query, kinds)
    if not query.session_id:
        return await backend.client.run(reading.count(tenant, listings.all))
    found, cursor = set[bytes](), Cursor(backend.client, tenant.partition)
    while not cursor.is_done:
        call = reading.scan_session(
            tenant, query.session_id, kinds == HISTORY, cursor.value, listings.all, []
        )
        replied, row_ids, _, _ = await backend.client.run(call)
        cursor.advance(replied)
        found.update(row_ids)
    return len(found)


async def page(
    backend: Backend, tenant: Tenant, query: WorkflowRequestQuery, columns: Columns
) -> Page:
    """Rows that were deleted by hand or erased meanwhile are replaced by those behind them."""
    is_history = columns is OUTCOMES
    listings = listings_of(tenant, query, HISTORY if is_history else None)
    if not is_history and query.state is not WorkflowRequestState.Pending:
        columns += (MARK,)
    after, skip, wanted = window(query.after, query.skip, query.take, HISTORY_MARK * is_history)
    is_one_range = len(listings.unowned) == 1 and not after
    take = wanted
    while True:
        found = None
        if query.session_id:
            found = await _by_session(
                backend, tenant, query.session_id, listings, columns, after, skip, take
            )
        elif is_one_range and backend.can_sort and tenant.id not in backend.routed_tenants:
            found = await _by_sort(backend, tenant, listings.unowned[0], columns, skip, take)
        found = found or await _by_script(backend, tenant, listings, columns, after, skip, take)
        found.limit = wanted
        if found.is_whole():
            return found
        read = found.size
        await found.complete(backend.client, tenant)
        if read < take or found.size >= wanted:
            return found
        take = 2 * take - found.size


async def _by_script(
    backend: Backend,
    tenant: Tenant,
    listings: Listings,
    columns: Columns,
    after: bytes | None,
    skip: int,
    take: int,
) -> Page:
    is_history, with_routing, score = DECISION in columns, EVENT in columns, None
    if after and is_history:
        score, after = b"%d" % to_score(from_stamp(after)), after[len(NEVER) :]
    call = reading.page(
        *(tenant, after, score, skip, take, is_history, backend.can_sort, with_routing),
        *(listings.unowned, listings.owned, [*columns]),
    )
    shares, is_routed, backend.can_sort, time = await backend.client.run(call)
    (backend.routed_tenants.add if is_routed else backend.routed_tenants.discard)(tenant.id)
    if is_routed and with_routing:
        columns += (ROUTING,)
    if len(shares) == 1:
        return Page(columns, shares[0], time)
    return Page(columns, [value for share in shares for value in share], time, is_ordered=False)


@lru_cache(maxsize=16384)
def _sort_commands(tenant: Tenant, listing: bytes, columns: Columns, skip: int, take: int) -> bytes:
    pattern = tenant.key("row", row_id=b"*->")
    gets = [part for column in columns for part in (b"GET", pattern + column)]
    order = b"BY", b"nosort", b"DESC" if DECISION in columns else b"ASC"
    sort = (b"SORT_RO", listing, *order, b"LIMIT", b"%d" % skip, b"%d" % take, *gets)
    # Afterwards, so that an owner who was given in between is noticed.
    commands = pack(sort) + pack((b"EXISTS", tenant.key("routed")))
    return commands + pack((b"TIME",)) * (EVENT in columns)


async def _by_sort(
    backend: Backend, tenant: Tenant, listing: bytes, columns: Columns, skip: int, take: int
) -> Page | None:
    """A page without Lua, or None if SORT_RO cannot tell it."""
    commands = _sort_commands(tenant, listing, columns, skip, take)
    try:
        request = Request(tenant.partition, commands, 2 + (EVENT in columns))
        values, is_routed, *time = await backend.client.send(request)
    except StoreUnavailableError:
        raise
    except StoreError as error:
        # Restricted users and Redis 7.0 clusters may not SORT by pattern.
        if "sort" in str(error).lower():
            backend.can_sort = False
        return None
    found = Page(columns, values, time[0] if time else [])
    # While a slot migrates, the rows that have moved read as nil.
    return None if is_routed or not all(found.column(ROW)) else found


async def _by_session(
    backend: Backend,
    tenant: Tenant,
    session_id: str,
    listings: Listings,
    columns: Columns,
    after: bytes | None,
    skip: int,
    take: int,
) -> Page:
    is_history, cursor = DECISION in columns, Cursor(backend.client, tenant.partition)
    columns += (ROUTING,) * (EVENT in columns)
    best: dict[bytes, list[Any]] = {}
    while not cursor.is_done:
        call = reading.scan_session(
            tenant, session_id, is_history, cursor.value, listings.all, [*columns]
        )
        replied, row_ids, values, time = await backend.client.run(call)
        cursor.advance(replied)
        for position, row in _positioned(row_ids, Page(columns, values, time)):
            if not after or (position < after if is_history else position > after):
                best[position] = row
        best = dict(sorted(best.items(), reverse=is_history)[: skip + take])
    return Page(columns, [value for row in [*best.values()][skip:] for value in row], time)


def _positioned(row_ids: list[bytes], found: Page) -> Iterator[tuple[bytes, list[Any]]]:
    """Each row's values, with what its cursor holds."""
    if decided := decisions.parse(found.column(DECISION)):
        row_ids = [to_stamp(d.at) + own for d, own in zip(decided, row_ids, strict=True)]
    return zip(row_ids, found.rows(), strict=True)
