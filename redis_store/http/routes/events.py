"""The changes that a caller may see, as server-sent events."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from redis_store import AsyncWatch, Change, ChangeKind, StoreError
from redis_store.http import shutdown, wire
from redis_store.http.access import CallersView, identify, site_of
from redis_store.http.problems import PRIVATE, Problem
from redis_store.http.view import View

router = APIRouter()

_HEARTBEAT = 15  # seconds
_LONGEST_STREAM = 60  # seconds
_CATCH_UP = 1  # seconds that a stream which does not wait may spend on what has happened
_CURSOR = re.compile("[0-9]{1,16}")


@router.get(
    "/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def watch_changes(
    http: Request,
    view: CallersView,
    last_event_id: Annotated[str, Header()] = "",
    wait: Annotated[
        float, Query(ge=0, description="Seconds until the stream ends; at most 60.")
    ] = _LONGEST_STREAM,
) -> Response:
    """Changes as server-sent events, after a first one called `ready`."""
    if view.caller.sees_all:
        after = last_event_id if _CURSOR.fullmatch(last_event_id) else None
    else:
        after = site_of(http).event_ids.open(last_event_id)
    async with view.inbox.watch(after=after, timeout=None if wait else 0) as watch:
        stream = _Stream(http, view, watch, await _count_open(view))
    events = stream.events(min(wait, _LONGEST_STREAM), has_gap=bool(last_event_id) and not after)
    headers = {**PRIVATE, "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=headers, media_type="text/event-stream")


async def _count_open(view: View) -> int:
    return await view.inbox.count(state="All", **view.owners)


class _Stream:
    def __init__(self, http: Request, view: View, watch: AsyncWatch, open_count: int) -> None:
        self._http, self._view, self._watch, self._open = http, view, watch, open_count

    async def events(self, seconds: float, has_gap: bool) -> AsyncIterator[str]:
        yield f"retry: 1000\nid: {self._id()}\nevent: ready\n"
        yield f"data: {json.dumps({'open': self._open})}\n\n"
        if has_gap:
            yield self._event(Change(kind=ChangeKind.Missed, cursor=""))
        # On a failure the client reconnects, learns the cause, and resumes behind its last event.
        with suppress(StoreError, Problem, HTTPException):
            async for change in self._changes(seconds):
                await identify(self._http, self._view.caller.fingerprint)
                yield self._event(change) if change else ": still here\n\n"
            yield f"id: {self._id()}\n\n"

    async def _changes(self, seconds: float) -> AsyncIterator[Change | None]:
        """None is a heartbeat. Its timing does not depend on hidden changes."""
        now = monotonic()
        ends_at, beats_at = now + (seconds or _CATCH_UP), now + _HEARTBEAT
        while (now := monotonic()) < ends_at and not shutdown.is_stopping():
            if now >= beats_at:
                beats_at = now + _HEARTBEAT
                yield None
            change = await shutdown.hold(anext(self._watch, None), min(ends_at, beats_at) - now)
            if change is None and not seconds:
                return
            if shown := change and await self._shown(change):
                yield shown

    async def _shown(self, change: Change) -> Change | None:
        caller = self._view.caller
        if caller.sees_all or change.kind is ChangeKind.Missed:
            return change
        is_seen = caller.sees(change)
        if not (is_seen or change.kind is ChangeKind.Assigned or change.session_id is None):
            return None
        # A change does not name the former owner. It was this caller if their count has fallen.
        before, self._open = self._open, await _count_open(self._view)
        if is_seen:
            return change
        return Change(kind=change.kind, cursor="") if self._open < before else None

    def _id(self) -> str:
        cursor = self._watch.cursor or ""
        return cursor if self._view.caller.sees_all else site_of(self._http).event_ids.seal(cursor)

    def _event(self, change: Change) -> str:
        event_id = self._id()
        data = wire.dump(change.model_copy(update={"cursor": event_id})).decode()
        return f"id: {event_id}\nevent: {change.kind}\ndata: {data}\n\n"
