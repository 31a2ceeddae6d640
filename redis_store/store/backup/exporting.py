"""Reading a namespace or a tenant, each session as it was at one moment."""

from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any

from pydantic_core import to_json

from redis_store.commands import operations
from redis_store.formats import decisions, rows
from redis_store.formats.keys import Keyspace, Partition, Tenant
from redis_store.store.backup.lines import VERSION
from redis_store.store.backup.to_lines import COLUMNS, Session, run_lines
from redis_store.store.reports import Progress, TextSink
from redis_store.store.scanning import scan
from redis_store.transport.client import Client
from redis_store.transport.requests import Request

_STEP = 200
_TRIES = 2  # at reading a large session in steps, before it is read in one
_SMALL, _LARGE = COLUMNS[:-1], (rows.LARGE_EVENT, rows.DECISION, rows.LARGE_ANSWER)


async def export(
    client: Client,
    keyspace: Keyspace,
    only: Tenant | None,
    out: TextSink,
    progress: Progress | None,
) -> int:
    def write(lines: list[dict[str, Any]]) -> None:
        out.write(b"".join([to_json(line) + b"\n" for line in lines]).decode())

    header: dict[str, Any] = {"type": "redis-store export", "version": VERSION}
    first = keyspace.partitions[0]
    if not only and (retention := await client.command(first, "GET", first.key("retention"))):
        header["retention"] = timedelta(microseconds=int(retention))
    write([header])
    count = 0
    async for tenant in tenants(client, keyspace, only):
        async for session_ids in _sessions(client, tenant):
            async for lines in read_sessions(client, tenant, session_ids):
                write(lines)
                count += len(lines)
                if progress:
                    progress(len(lines))
    write([{"type": "end", "runs": count}])
    return count


async def _unique_values(
    client: Client, partition: Partition, key: bytes
) -> AsyncIterator[list[bytes]]:
    seen: set[bytes] = set()
    async for flat in scan(client, partition, ("HSCAN", key), "COUNT", _STEP):
        yield sorted(set(flat[1::2]) - seen)
        seen.update(flat[1::2])


async def tenants(
    client: Client, keyspace: Keyspace, only: Tenant | None = None
) -> AsyncIterator[Tenant]:
    if only:
        yield only
        return
    for partition in keyspace.partitions:
        async for names in _unique_values(client, partition, partition.key("tenants")):
            for name in names:
                yield keyspace.tenant(name.decode())


def _sessions(client: Client, tenant: Tenant) -> AsyncIterator[list[bytes]]:
    return _unique_values(client, tenant.partition, tenant.key("runs"))


async def read_sessions(
    client: Client, tenant: Tenant, session_ids: list[bytes]
) -> AsyncIterator[list[dict[str, Any]]]:
    """The lines of their runs, a step at a time."""
    while session_ids:
        stored = await client.run(operations.export(tenant, False, session_ids[:_STEP], _SMALL))
        sessions = [*map(_session_of, stored)] or [
            await _read_large(client, tenant, session_ids[0])
        ]
        lines: list[dict[str, Any]] = []
        done = 0
        for session_id, session in zip(session_ids, sessions, strict=False):
            if not await _read_large_parts(client, tenant, session):
                break  # the next step reads it again
            lines += run_lines(tenant.name, session_id.decode(), session)
            done += 1
        yield lines
        session_ids = session_ids[done:]


def _pairs(flat: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _session_of(stored: operations.StoredSession) -> Session:
    return Session(_pairs(stored.fields), dict(zip(stored.row_ids, stored.rows, strict=True)))


async def _read_large(client: Client, tenant: Tenant, session_id: bytes) -> Session:
    """Whatever decides a request also changes its session's hash. So if that reads the same
    before and after its rows, all belongs to one moment. Else only one long step will do."""

    async def read_hash() -> dict[bytes, bytes]:
        command = ("HSCAN", tenant.key("session", session_id=session_id))
        steps = scan(client, tenant.partition, command, "COUNT", _STEP // 4)
        return {field: value async for flat in steps for field, value in _pairs(flat).items()}

    fields = await read_hash()
    for _ in range(_TRIES):
        session = Session(fields, {})
        ids = [
            row[-1] for run_id, run in session.runs() for row in session.rows_of(run_id, run.rows)
        ]
        for step in (ids[start : start + _STEP] for start in range(0, len(ids), _STEP)):
            keys = (tenant.key("row", row_id=row_id) for row_id in step)
            reads = [Request.of_command(tenant.partition, "HMGET", key, *_SMALL) for key in keys]
            session.rows.update(zip(step, await client.send_all(reads), strict=True))
        if (fields := await read_hash()) == session.fields:
            return session
    [stored] = await client.run(operations.export(tenant, True, [session_id], _SMALL))
    return _session_of(stored)


async def _read_large_parts(client: Client, tenant: Tenant, session: Session) -> bool:
    """Reads them a row at a time. False if an answer is no longer that of the session's moment."""
    for row_id, stored in list(session.rows.items()):
        row = dict(zip(_SMALL, stored, strict=True))
        decision, answer = row[rows.DECISION], None
        lacks_answer = decision and decisions.lacks_answer(decision)
        if lacks_answer or row[rows.EVENT] == b"":
            read = "HMGET", tenant.key("row", row_id=row_id), *_LARGE
            event, present, large = await client.command(tenant.partition, *read)
            if lacks_answer:
                if not present or len({d.at for d in decisions.parse([decision, present])}) > 1:
                    return False
                answer = large
            if row[rows.EVENT] == b"":  # events never change, but its run may have been erased
                row[rows.EVENT], row[rows.ROW] = event, event and row[rows.ROW]
        session.rows[row_id] = [*row.values(), answer]
    return True
