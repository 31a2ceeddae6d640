"""The operations that cover all tenants, oldest first across the partitions."""

import threading
from collections import Counter
from copy import copy
from datetime import datetime

from redis_store.commands import reading
from redis_store.commands import store as scripts
from redis_store.errors import StoreError, StoreUnavailableError
from redis_store.formats import records, rows
from redis_store.formats.keys import Partition
from redis_store.formats.layouts import END
from redis_store.models import WorkflowRequestRecord
from redis_store.positions import NEVER, from_stamp, to_stamp
from redis_store.store.backend import Backend
from redis_store.store.claims import Claim, Rows
from redis_store.store.columns import RECORDS_OF_RUN, records_of_run
from redis_store.transport.client import raise_first
from redis_store.transport.requests import Request

STEP = 100  # rows or runs: a millisecond or two on a server that holds millions


async def _earliest(
    backend: Backend, index: str, until: bytes, limit: int, after: bytes = b""
) -> list[tuple[bytes, Partition]]:
    """The first members of an index that every partition has, from the shards that answer."""
    partitions = (await backend.open()).partitions
    span = (b"(" + after, b"(" + until + END, "BYLEX", "LIMIT", 0, limit)
    replies = await backend.client.available(
        [Request.of_command(p, "ZRANGE", p.key(index), *span) for p in partitions]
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
    """No claimed row is dropped, however this call ends: see claims.py."""
    if limit <= 0:
        return []
    claims, owner = backend.claims.get(), threading.Lock()
    mine: list[Claim] = []
    handed: Rows = []
    try:
        with owner:
            mine = claims.adopt(owner)
            try:
                await _claim_until_enough(backend, mine, owner, now, limit)
            except StoreError:
                if not claims.count(mine):
                    raise
            taken, remaining = claims.split(mine, limit)
            claims.rows |= remaining  # not a call, after which Python would handle a signal
            handed = taken
    except BaseException:
        if handed:
            claims.rows[copy(mine[0])] = handed
        raise
    return handed


async def _claim_until_enough(
    backend: Backend, mine: list[Claim], owner: threading.Lock, now: datetime, limit: int
) -> None:
    claims, stamp = backend.claims.get(), to_stamp(now)
    if unsettled := [claim for claim in mine if claims.rows[claim] is None]:
        await _settle(
            backend, unsettled, retry_for=0
        )  # its shard may still be away; others may not
    more, wanted = True, limit - claims.count(mine)
    while more and wanted > 0:
        shares = await _shares(backend, "expiry", stamp, min(wanted, STEP))
        step = [
            Claim(backend.client.request(scripts.expire(partition, stamp, share)), now, owner)
            for partition, share in shares.items()
        ]
        claims.rows.update(dict.fromkeys(step))
        mine += step
        replies = raise_first(await _settle(backend, step))
        more, wanted = any(reply.more for reply in replies), wanted - claims.count(step)


async def _settle(
    backend: Backend, unsettled: list[Claim], retry_for: float | None = None
) -> list[scripts.Expired]:
    """Sends claims, or sends them again. Where one fails, the error stands in for its reply."""
    claimed = backend.claims.get().rows
    replies = await backend.client.peek([claim.request for claim in unsettled], retry_for)
    for claim, reply in zip(unsettled, replies, strict=True):
        if isinstance(reply, StoreUnavailableError):
            continue
        is_refused = isinstance(reply, StoreError)
        claimed[claim] = (
            [] if is_refused else rows.decode_expired(reply.bodies, reply.marks, claim.now)
        )
        claim.request.release()
    return replies


async def list_stranded(backend: Backend, limit: int) -> list[WorkflowRequestRecord]:
    """Runs are indexed by the first of their rows to close, so reading can stop early."""
    after = b""
    found: list[WorkflowRequestRecord] = []
    while limit > 0 and (
        batch := await _earliest(backend, "stranded", NEVER, min(limit, STEP), after)
    ):
        names = [(partition, records.DATED_RUN.decode(member)) for member, partition in batch]
        calls = [
            reading.list_by_run(p, name.tenant, name.run_id, False, [*RECORDS_OF_RUN])
            for p, name in names
        ]
        for run in map(records_of_run, await backend.client.run_all(calls)):
            if all(row.closed_at for row in run):  # or it has just been given a new row
                found += run
        found.sort(key=lambda row: (row.closed_at, row.run_id, row.event_sequence, row.request_id))
        del found[limit:]
        after = batch[-1][0]
        last = found[-1].closed_at if len(found) == limit else None
        if len(batch) < min(limit, STEP) or (last and last <= from_stamp(after)):
            break
    return found


async def purge(backend: Backend, closed_before: datetime, limit: int) -> int:
    stamp, purged = to_stamp(closed_before), 0
    while purged < limit:
        shares = await _shares(backend, "closed", stamp, min(limit - purged, STEP))
        steps = await backend.client.run_all(
            [scripts.purge(p, stamp, n) for p, n in shares.items()]
        )
        purged += sum(step.count for step in steps)
        if not any(step.more for step in steps):
            break
    return purged
