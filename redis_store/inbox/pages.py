"""What the inbox lists: requests, outcomes, the workflows that have any, and failed deliveries."""

from operator import attrgetter
from uuid import UUID

from redis_store.commands import inbox as scripts
from redis_store.commands import reading
from redis_store.formats import events, rows
from redis_store.formats.codes import Kind
from redis_store.formats.keys import Tenant
from redis_store.formats.records import FAILED_ENTRY, FailedEntry
from redis_store.inbox import outcomes
from redis_store.models import (
    DeliveryKind,
    FailedDelivery,
    Outcome,
    WorkflowPendingRequest,
    WorkflowRequestQuery,
)
from redis_store.positions import from_score, from_stamp, to_cursor
from redis_store.store import listing, queries
from redis_store.store.backend import Backend
from redis_store.store.columns import Page
from redis_store.store.scanning import Cursor

KINDS: dict[bytes, DeliveryKind] = {
    Kind.ANSWER: DeliveryKind.Answer,
    Kind.EXPIRY: DeliveryKind.Expiry,
    Kind.REMINDER: DeliveryKind.Reminder,
}
_OF_REQUEST = rows.ROW, rows.EVENT, rows.MARK, rows.ROUTING
_history_order = attrgetter("at", "request.requested_at", "request.run_id", "request.request_id")
_LAST = from_score(1 << 62)


async def list_requests(
    backend: Backend, tenant: Tenant, query: WorkflowRequestQuery
) -> list[WorkflowPendingRequest]:
    """A page that meets overdue requests expires them, and is read again."""
    last_overdue = None
    while True:
        page = await listing.page(backend, tenant, query, listing.REQUESTS)
        found = _requests_in(page)
        if not found or min([request.expires_at or _LAST for request in found]) > page.read_at:
            return page.in_order(found, rows.listing_order)
        now = page.read_at
        overdue = [
            scripts.RequestName(request.session_id, request.request_id)
            for request, body in zip(found, page.column(rows.ROW), strict=True)
            if request.expires_at and request.expires_at <= now and rows.has_event(body)
        ]
        if not overdue or overdue == last_overdue:  # the second only after damage by hand
            found = [r for r in found if (r.session_id, r.request_id) not in overdue]
            return page.in_order(found, rows.listing_order)
        request = backend.client.request(scripts.expire_requests(tenant, overdue))
        request.writes = False  # a read waits for no replica; if this is lost, it is done again
        await backend.client.send(request)
        last_overdue = overdue


def _requests_in(page: Page) -> list[WorkflowPendingRequest]:
    return events.join(*map(page.column, _OF_REQUEST))


async def history(backend: Backend, tenant: Tenant, query: WorkflowRequestQuery) -> list[Outcome]:
    page = await listing.page(backend, tenant, query, listing.OUTCOMES)
    found = outcomes.outcomes_of(_requests_in(page), page.column(rows.DECISION))
    return page.in_order(found, _history_order, reverse=True)


async def list_by_run(
    backend: Backend, tenant: Tenant, run_id: UUID
) -> list[WorkflowPendingRequest]:
    call = reading.list_by_run(tenant.partition, tenant.id, run_id.bytes, True, [*_OF_REQUEST])
    page = Page(_OF_REQUEST, await backend.client.run(call), [])
    if not page.is_whole():
        await page.complete(backend.client, tenant)
    found = _requests_in(page)
    if len(found) < 2:
        return found
    order = map(rows.event_order, rows.parse(page.column(rows.ROW)))
    return [request for _, request in sorted(zip(order, found, strict=True))]


async def workflows(backend: Backend, tenant: Tenant, query: WorkflowRequestQuery) -> list[str]:
    found, owners = set[str](), list(queries.owners_of(query))
    cursor = Cursor(backend.client, tenant.partition)
    while not cursor.is_done:
        replied, more = await backend.client.run(reading.workflows(tenant, cursor.value, owners))
        cursor.advance(replied)
        found.update(more)
    return sorted(found)


def failure_of(stored: scripts.StoredFailure) -> FailedDelivery:
    entry = FailedEntry(stored.failed_at, stored.session_id, stored.request_id)
    return FailedDelivery(
        kind=KINDS[stored.kind],
        session_id=stored.session_id,
        request_id=stored.request_id,
        run_id=UUID(bytes=stored.run_id),
        workflow_name=stored.workflow,
        attempts=stored.attempts,
        last_error=stored.error.decode(errors="replace"),
        failed_at=from_stamp(stored.failed_at),
        cursor=to_cursor(FAILED_ENTRY.encode(entry)),
    )
