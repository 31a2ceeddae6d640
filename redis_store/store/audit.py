"""Checking and repairing a namespace while it is in use.

Scans only say what to look at. Each verdict, and its repair, comes from one script that sees the
current state, so concurrent writes cause no false alarm.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, TypeVar

from redis_store.commands import namespace, operations
from redis_store.commands.operations import AuditedRow, Finding, SessionField
from redis_store.errors import StoreError
from redis_store.formats import decisions, events, records, rows
from redis_store.formats.keys import FORMAT, Key, Keyspace, Partition
from redis_store.positions import NEVER, row_id, to_score, to_stamp
from redis_store.store import opening
from redis_store.store.backend import Backend
from redis_store.store.reports import CheckReport, Problem, Progress
from redis_store.store.scanning import namespace_keys, scan
from redis_store.transport.requests import Request

T = TypeVar("T")
_STEP = 100
_MOST_PROBLEMS = 1000
_HASH_INDEXES = {"runs", "tenants"}
# The last two point at others, so they are looked at when those are sound.
_INDEXES = (
    {"pending", "answered", "history", "siblings", "expiry", "stranded", "closed", "idle", "runs"}
    | {"queue", "ready", "parked", "queued", "untaken", "failed", "leases"},
    {"turns", "tenants"},
)


def _steps(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _STEP] for start in range(0, len(items), _STEP))


def _quoted(key: bytes) -> str:
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in key)
    return f'"{"".join(plain)}"'


class Audit:
    def __init__(self, backend: Backend, progress: Progress | None, *, repairs: bool) -> None:
        self._backend, self._client = backend, backend.client
        self._progress, self._repairs = progress or (lambda _: None), repairs
        self._problems: list[Problem] = []
        self._rows = self._found = self._repaired = 0

    async def run(self) -> CheckReport:
        """Rows first: each later pass relies on what the one before has rebuilt."""
        keyspace = await self._backend.open()
        warnings = await self._audit_servers(keyspace)
        async for keys in self._keys(keyspace, {"row"}):
            await self._audit_rows(keyspace, keys)
        async for keys in self._keys(keyspace, {"session"}):
            await self._audit_sessions(keys)
        last: list[Key] = []
        async for keys in self._keys(keyspace, _INDEXES[0] | _INDEXES[1]):
            last += (key for key in keys if key.name in _INDEXES[1])
            await self._audit_indexes([key for key in keys if key.name in _INDEXES[0]])
        await self._audit_indexes(last)
        return CheckReport(
            rows=self._rows,
            found=self._found,
            repaired=self._repaired,
            problems=self._problems,
            warnings=warnings,
        )

    def _note(self, findings: Iterable[Finding]) -> None:
        for description, key, is_repairable in findings:
            repaired = self._repairs and is_repairable
            self._found += 1
            self._repaired += repaired
            if len(self._problems) < _MOST_PROBLEMS:
                self._problems.append(
                    Problem(description=description, key=_quoted(key), repaired=repaired)
                )

    async def _keys(self, keyspace: Keyspace, names: set[str]) -> AsyncIterator[list[Key]]:
        async for keys in namespace_keys(self._client, keyspace):
            yield [key for key in keys if key.name in names and key.version == FORMAT]

    async def _audit_rows(self, keyspace: Keyspace, keys: list[Key]) -> None:
        columns = rows.ROW, rows.MARK, rows.EVENT, rows.DECISION
        reads = [Request.of_command(key.partition, "HMGET", key.whole, *columns) for key in keys]
        by_partition: defaultdict[Partition, list[AuditedRow]] = defaultdict(list)
        for key, stored in zip(keys, await self._client.send_all(reads), strict=True):
            body, mark, event, decision = stored
            if event == b"":
                event = await self._client.command(
                    key.partition, "HGET", key.whole, rows.LARGE_EVENT
                )
            if body is not None:  # or it has just been erased
                self._rows += 1
                by_partition[key.partition] += self._inspect_row(
                    keyspace, key, body, mark, event, decision
                )
        for partition, audited in by_partition.items():
            for step in _steps(audited):
                self._note(
                    await self._client.run(operations.audit_rows(partition, self._repairs, step))
                )
        self._progress(len(keys))

    def _inspect_row(
        self,
        keyspace: Keyspace,
        key: Key,
        body: bytes,
        mark: bytes | None,
        event: bytes | None,
        decision: bytes | None,
    ) -> Iterator[AuditedRow]:
        """Nothing for a row that cannot be read."""
        try:
            row, _ = rows.parse_one(body), rows.parse_mark(mark)
            decided = decisions.parse([decision] if decision else [])
            tenant = keyspace.tenant(row.tenant_id)
            name = tenant.id, row_id(row.requested_at, row.run_id, row.request_id)
        except (StoreError, ValueError, TypeError):
            name = b"", b""
        if name != (key.tenant, key.id):
            self._note([Finding("a row is damaged: delete its key, then repair", key.whole, False)])
            return
        deadline, question = to_stamp(row.expires_at) if row.expires_at else NEVER, None
        try:
            if event:
                asked = events.parse_one(event)
                content = events.form_of(asked), events.digest(row.port_id, asked)
                question = records.Question(*content, deadline, True, False, False)
        except StoreError:
            event = None
        if row.is_published and not event:
            self._note([Finding("a row's request event is lost", key.whole, False)])
        yield AuditedRow(
            *(tenant.id, tenant.name, row.session_id, row.request_id, row.run_id.bytes),
            *(to_stamp(row.requested_at), deadline, row.workflow_name, row.is_published),
            question=question and records.QUESTION.encode(question),
            decided_at=b"%d" % to_score(decided[0].at) if decided else None,
        )

    async def _members(
        self, keys: list[Key], commands: list[str]
    ) -> AsyncIterator[tuple[Key, list[bytes]]]:
        """Each key's members or fields. Most keys are small, so all begin in one round trip."""
        scans = list(zip(keys, commands, strict=True))
        reads = [Request.of_command(k.partition, c, k.whole, 0, "COUNT", _STEP) for k, c in scans]
        for start in range(0, len(reads), _STEP):
            replies = await self._client.send_all(reads[start : start + _STEP])
            for (key, command), (cursor, flat) in zip(scans[start:], replies, strict=False):
                if cursor == b"0":
                    yield key, flat[::2]
                    continue
                async for more in scan(
                    self._client, key.partition, (command, key.whole), "COUNT", _STEP
                ):
                    yield key, more[::2]

    async def _audit_sessions(self, keys: list[Key]) -> None:
        waiting: defaultdict[Partition, list[SessionField]] = defaultdict(list)

        async def audit(partition: Partition, at_least: int) -> None:
            fields = waiting[partition]
            while len(fields) >= at_least:
                call = operations.audit_session(partition, self._repairs, fields[: 2 * _STEP])
                checked, findings = await self._client.run(call)
                self._note(findings)
                del fields[:checked]

        async for key, names in self._members(keys, ["HSCAN"] * len(keys)):
            waiting[key.partition] += (SessionField(key.tenant, key.id, name) for name in names)
            await audit(key.partition, 2 * _STEP)
        for partition in waiting:
            await audit(partition, 1)
        self._progress(len(keys))

    async def _audit_indexes(self, keys: list[Key]) -> None:
        commands = ["HSCAN" if key.name in _HASH_INDEXES else "ZSCAN" for key in keys]
        async for key, members in self._members(keys, commands):
            for step in _steps(members):
                call = operations.audit_index(
                    *(key.partition, self._repairs, key.tenant, key.name, key.id, key.whole),
                    is_hash=key.name in _HASH_INDEXES,
                    members=step,
                )
                self._note(await self._client.run(call))
                self._progress(len(step))

    async def _audit_servers(self, keyspace: Keyspace) -> list[str]:
        client, partitions = self._client, keyspace.partitions
        stored = await client.send_all(
            [Request.of_command(p, "GET", p.format_key) for p in partitions]
        )
        for partition in (p for p, found in zip(partitions, stored, strict=True) if found is None):
            self._note([Finding("the format record is missing", partition.format_key, True)])
            if self._repairs:
                await client.run(namespace.register_format(partition, partition.record))

        warnings: list[str] = []
        for server in opening.one_per_server(client, partitions):
            info, fsync = await client.each(
                [
                    Request.of_command(server, "INFO"),
                    Request.of_command(server, "CONFIG", "GET", "appendfsync"),
                ]
            )
            warnings += _setting_warnings(opening.parse_info(info), fsync)
        return list(dict.fromkeys(warnings))


def _setting_warnings(info: dict[str, str], fsync: Any) -> Iterator[str]:
    if not info:
        yield "the server does not tell this user its persistence and eviction settings"
    if fault := opening.eviction_fault(info):
        yield fault
    if info.get("aof_enabled") == "0":
        yield "appendonly is off: a crash loses everything since the last snapshot"
    elif info and isinstance(fsync, list) and fsync[1:] not in ([], [b"always"]):
        yield f"appendfsync is {fsync[1].decode()}: a power cut can lose acknowledged writes"
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        yield "the server's last write to disk failed"
