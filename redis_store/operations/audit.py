"""Checking and repairing a namespace while it is in use.

Scans only say what to look at. Each verdict, and its repair, comes from one script that sees the
current state, so concurrent writes cause no false alarm.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

from redis_store.errors import StoreError
from redis_store.models import WorkflowRequestRecord
from redis_store.operations.reports import CheckReport, Problem, Progress
from redis_store.operations.scanning import namespace_keys, scan
from redis_store.positions import row_id
from redis_store.storage import rows
from redis_store.storage.keys import Key, Keyspace, Partition
from redis_store.store import opening
from redis_store.store.backend import Backend
from redis_store.transport.link import Call
from redis_store.transport.wires import Argument

T = TypeVar("T")
_STEP = 100
_MOST_PROBLEMS = 1000
_CONTENTS = {"question", "response", "event"}
_TENANT_INDEXES = {"list", "sessions", "queued", "failed"}
_PARTITION_INDEXES = {"expiry", "stranded", "closed"}


def _steps(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _STEP] for start in range(0, len(items), _STEP))


def _quoted(key: bytes) -> str:
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in key)
    return f'"{"".join(plain)}"'


class Audit:
    def __init__(self, backend: Backend, progress: Progress | None, *, repairs: bool) -> None:
        self._backend, self._link = backend, backend.link
        self._progress, self._repairs = progress or (lambda _: None), int(repairs)
        self._problems: list[Problem] = []
        self._rows = self._found = self._repaired = 0

    async def run(self) -> CheckReport:
        """Rows first: each later pass relies on what the one before has rebuilt."""
        keyspace = await self._backend.open()
        warnings = await self._audit_servers(keyspace)
        async for keys in self._keys({"row"}):
            await self._audit_rows(keyspace, keys)
        async for keys in self._keys({"run"}):
            await self._audit_keyed_records(keys)
        async for keys in self._keys({"requests"}):
            for key in keys:
                async for flat in scan(
                    self._link, key.partition, ("HSCAN", key.whole), "COUNT", _STEP
                ):
                    await self._audit_records(key, flat[::2])
        async for keys in self._keys(_CONTENTS | _TENANT_INDEXES | _PARTITION_INDEXES):
            for key in keys:
                if key.name in (_TENANT_INDEXES if key.tenant else _PARTITION_INDEXES):
                    await self._audit_index(key)
            await self._audit_keyed_records([key for key in keys if key.name in _CONTENTS])
        return CheckReport(
            rows=self._rows,
            found=self._found,
            repaired=self._repaired,
            problems=self._problems,
            warnings=warnings,
        )

    def _note(self, description: str, key: bytes, is_repairable: bool = False) -> None:
        repaired = bool(self._repairs and is_repairable)
        self._found += 1
        self._repaired += repaired
        if len(self._problems) < _MOST_PROBLEMS:
            self._problems.append(
                Problem(description=description, key=_quoted(key), repaired=repaired)
            )

    async def _script(self, name: str, partition: Partition, *arguments: Argument) -> list[Any]:
        """Notes the script's findings, and returns the rest of its reply."""
        reply = await self._link.call(self._link.script(name, partition, self._repairs, *arguments))
        for description, key, is_repairable in (item for item in reply if isinstance(item, list)):
            self._note(description.decode(), key, is_repairable)
        return [item for item in reply if not isinstance(item, list)]

    async def _keys(self, names: set[str]) -> AsyncIterator[list[Key]]:
        async for keys in namespace_keys(self._backend):
            yield [key for key in keys if key.name in names]

    async def _audit_rows(self, keyspace: Keyspace, keys: list[Key]) -> None:
        stored = await self._link.all([Call(k.partition, ("HGET", k.whole, "row")) for k in keys])
        by_partition: defaultdict[Partition, list[tuple[Argument, ...]]] = defaultdict(list)
        for key, row in zip(keys, stored, strict=True):
            if row is None:
                continue
            self._rows += 1
            if record := _sound_record(keyspace, key, row):
                names = record.tenant_id, record.session_id, record.workflow_name, record.request_id
                closed, due = record.closed_at, record.expires_at
                if_closed = b"x" if closed and due and closed >= due else b"c"
                entry = rows.entry(record, state=if_closed, published=rows.is_published(row))
                by_partition[key.partition].append((key.tenant, *names, entry))
            else:
                self._note("a row is damaged: delete its key, then repair", key.whole)
        for partition, encoded in by_partition.items():
            for step in _steps(encoded):
                await self._script("audit_rows", partition, *(part for row in step for part in row))
        self._progress(len(keys))

    async def _audit_records(self, key: Key, ids: list[bytes]) -> None:
        while ids:
            [checked] = await self._script(
                "audit_records", key.partition, key.tenant, key.name, *ids[:_STEP]
            )
            ids = ids[checked:]
            self._progress(checked)

    async def _audit_keyed_records(self, keys: list[Key]) -> None:
        """For records that each have a key of their own: grouped by tenant and kind."""
        records: defaultdict[Key, list[bytes]] = defaultdict(list)
        for key in keys:
            records[key._replace(whole=b"", id=b"")].append(key.id)
        for key, ids in records.items():
            await self._audit_records(key, ids)

    async def _audit_index(self, key: Key) -> None:
        command, stride = ("SSCAN", 1) if key.name == "queued" else ("ZSCAN", 2)
        async for flat in scan(self._link, key.partition, (command, key.whole), "COUNT", _STEP):
            for step in _steps(flat[::stride]):
                await self._script(
                    "audit_index", key.partition, key.tenant, key.name, key.whole, *step
                )
                self._progress(len(step))

    async def _audit_servers(self, keyspace: Keyspace) -> list[str]:
        link, partitions = self._link, keyspace.partitions
        record = opening.format_record(len(partitions))
        stored = await link.all([Call(p, ("GET", p.key("format"))) for p in partitions])
        for partition in (p for p, found in zip(partitions, stored, strict=True) if found is None):
            self._note("the format record is missing", partition.key("format"), True)
            if self._repairs:
                await link.call(link.script("register_format", partition, record))

        warnings: list[str] = []
        for server in opening.one_per_server(link, partitions):
            info, fsync = await link.each(
                [Call(server, ("INFO",)), Call(server, ("CONFIG", "GET", "appendfsync"))]
            )
            warnings += _setting_warnings(opening.parse_info(info), fsync)
        return list(dict.fromkeys(warnings))


def _sound_record(keyspace: Keyspace, key: Key, row: bytes) -> WorkflowRequestRecord | None:
    try:
        [record] = rows.decode([row])
        tenant = keyspace.tenant(record.tenant_id)
        identifier = row_id(record.requested_at, record.run_id, record.request_id)
    except (StoreError, ValueError, TypeError):
        return None
    return record if (tenant.id, identifier) == (key.tenant, key.id) else None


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
