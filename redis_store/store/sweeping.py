"""The operations that cover all tenants, oldest first across the partitions."""

from collections import Counter, deque
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from redis_store.errors import StoreError, StoreUnavailableError
from redis_store.models import WorkflowRequestRecord
from redis_store.positions import NEVER, from_stamp, to_stamp
from redis_store.storage import rows
from redis_store.storage.keys import END, TENANT_WIDTH, Partition
from redis_store.store.backend import Backend, progress
from redis_store.transport.link import Call, raise_first

T = TypeVar("T")
_STEP = 50  # rows or runs: a few milliseconds on a server that holds millions


async def _earliest(
    backend: Backend, index: str, until: bytes, limit: int, after: bytes = b""
) -> list[tuple[bytes, Partition]]:
    """The first members of an index that every partition has, from the shards that answer."""
    partitions = (await backend.open()).partitions
    span = (b"(" + after, b"(" + until + END, "BYLEX", "LIMIT", 0, limit)
    replies = await backend.link.available(
        [Call(partition, ("ZRANGE", partition.key(index), *span)) for partition in partitions]
    )
    found = [
        (member, partition)
        for partition, members in zip(partitions, replies, strict=True)
        if not isinstance(members, StoreError)
        for member in members
    ]
    found.sort(key=lambda pair: pair[0])
    return found[:limit]


async def _shares(backend: Backend, index: str, until: bytes, limit: int) -> dict[Partition, int]:
    """How many of the earliest `limit` members each partition holds. A lone one needs no asking."""
    partitions = (await backend.open()).partitions
    if len(partitions) == 1:
        return {partitions[0]: limit}
    return Counter(partition for _, partition in await _earliest(backend, index, until, limit))


async def expire(backend: Backend, now: datetime, limit: int) -> list[WorkflowRequestRecord]:
    """Claimed rows have no other way to a caller, so none is dropped, however this call ends."""
    if limit <= 0:
        return []
    link, unclaimed, stamp = backend.link, backend.unclaimed.get(), to_stamp(now)
    claimed = _take_all(unclaimed.rows)
    try:
        if unclaimed.calls:
            with suppress(StoreUnavailableError):  # its shard is still away; others may not be
                await _claim(backend, _take_all(unclaimed.calls), claimed, patience=0)
        more = True
        while more and len(claimed) < limit:
            shares = await _shares(backend, "expiry", stamp, min(limit - len(claimed), _STEP))
            calls = [link.script("expire", p, stamp, share) for p, share in shares.items()]
            more = await _claim(backend, calls, claimed)
    except BaseException as error:
        if not (claimed and isinstance(error, StoreError)):
            unclaimed.rows += claimed
            raise
    unclaimed.rows += claimed[limit:]
    return claimed[:limit]


async def _claim(
    backend: Backend,
    calls: list[Call],
    claimed: list[WorkflowRequestRecord],
    patience: float | None = None,
) -> bool:
    """Adds the calls' rows to `claimed`, and returns whether more may be due."""
    unsettled = calls
    try:
        replies = await backend.link.each(calls, patience)
        pairs = zip(calls, replies, strict=True)
        unsettled = [call for call, reply in pairs if isinstance(reply, StoreUnavailableError)]
    finally:
        backend.unclaimed.get().calls += unsettled
    steps = [reply for reply in replies if not isinstance(reply, StoreError)]
    claimed += rows.decode_undamaged([row for _, found in steps for row in found])
    raise_first(replies)
    return any(more for more, _ in steps)


def _take_all(shared: deque[T]) -> list[T]:
    """Each item goes to one thread."""
    taken = []
    with suppress(IndexError):
        while shared:
            taken.append(shared.popleft())
    return taken


async def list_stranded(backend: Backend, limit: int) -> list[WorkflowRequestRecord]:
    """Runs are indexed by the first of their rows to close, so reading can stop early."""
    link, after = backend.link, b""
    found: list[WorkflowRequestRecord] = []
    while limit > 0 and (
        batch := await _earliest(backend, "stranded", NEVER, min(limit, _STEP), after)
    ):
        calls = [
            link.script("list_by_run", partition, member[8 : 8 + TENANT_WIDTH], member[-16:], 0)
            for member, partition in batch
        ]
        for stored in await link.all(calls):
            run = rows.decode(stored)
            if all(row.closed_at for row in run):  # or it has just been given a new row
                found += run
        found.sort(key=lambda row: (row.closed_at, row.run_id, row.event_sequence, row.request_id))
        del found[limit:]
        after = batch[-1][0]
        last = found[-1].closed_at if len(found) == limit else None
        if len(batch) < min(limit, _STEP) or (last and last <= from_stamp(after)):
            break
    return found


async def purge(backend: Backend, closed_before: datetime, limit: int) -> int:
    link, stamp, purged = backend.link, to_stamp(closed_before), 0
    while purged < limit:
        shares = await _shares(backend, "closed", stamp, min(limit - purged, _STEP))
        replies = await link.all([link.script("purge", p, stamp, n) for p, n in shares.items()])
        steps = [progress(reply) for reply in replies]
        purged += sum(count for count, _ in steps)
        if not any(more for _, more in steps):
            break
    return purged
