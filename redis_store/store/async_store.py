"""The store's methods."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self, Unpack
from uuid import UUID

from redis_store import fields
from redis_store.errors import InvalidInputError, StoreError
from redis_store.fields import check
from redis_store.models import RunStatus, WorkflowRequestQuery, WorkflowRequestRecord, WorkflowRun
from redis_store.operations import audit, backup, scanning, stats
from redis_store.operations.reports import CheckReport, Progress, Stats, TextSink
from redis_store.positions import to_stamp
from redis_store.storage import rows, runs
from redis_store.storage.scripts import RefusedError
from redis_store.store import adding, listing, sweeping
from redis_store.store.backend import Backend, StoreOptions
from redis_store.store.listing import QueryFields, query_of
from redis_store.store.protocols import Records
from redis_store.transport import sources
from redis_store.transport.link import Call
from redis_store.transport.runtime import Asyncio


class AsyncRedisRequestStore:
    """The request store for asyncio. It connects on its first call, or in `async with`."""

    _backend: Backend
    _tenant_id: str | None

    def __init__(self, client: Any, **options: Unpack[StoreOptions]) -> None:
        """Connects with the settings of a redis.asyncio client, which it leaves untouched."""
        self._backend = Backend(sources.from_client(client, is_async=True), Asyncio(), **options)
        self._tenant_id = None

    @classmethod
    def from_url(cls, url: str, **options: Unpack[StoreOptions]) -> Self:
        return cls._view(Backend(sources.from_url(url, is_async=True), Asyncio(), **options))

    @classmethod
    def _view(cls, backend: Backend, tenant_id: str | None = None) -> Self:
        store = object.__new__(cls)
        store._backend, store._tenant_id = backend, tenant_id
        return store

    def for_tenant(self, tenant_id: str) -> Self:
        """A view that is bound to one tenant and shares this store's connections."""
        return self._view(self._backend, check("tenant_id", fields.name, tenant_id))

    async def __aenter__(self) -> Self:
        try:
            await self._backend.open()
        except BaseException:
            await self._backend.link.servers.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes the store's connections, for all of its views."""
        await self._backend.close()

    async def add(self, records: Iterable[WorkflowRequestRecord]) -> int:
        """Writes open rows and returns how many were new. A stored row is left as it is."""
        return await adding.add(self._backend, records)

    async def list(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> Records:
        """A page of heads, by `requested_at`, `run_id` and `request_id`."""
        query = query_of(query, keywords)
        tenant = await self._backend.tenant(self._tenant_id)
        return rows.decode(await listing.page(self._backend, tenant, query, with_events=False))

    async def count(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> int:
        """The size of the whole listing under the query's filters."""
        query = query_of(query, keywords)
        return await listing.count(
            self._backend, await self._backend.tenant(self._tenant_id), query
        )

    async def list_by_run(self, run_id: UUID | str) -> Records:
        """Every row of the run, open or closed, by `event_sequence` and `request_id`."""
        run_id = check("run_id", fields.uuid, run_id)
        tenant = await self._backend.tenant(self._tenant_id)
        found = rows.parse(await listing.rows_of_run(self._backend, tenant, run_id))
        return rows.records(sorted(found, key=rows.event_order))

    async def mark_answered(
        self, session_id: str, request_id: str, response_run_id: UUID | str, answered_at: datetime
    ) -> int:
        """Marks every open row of the logical request, and returns how many."""
        arguments = (
            check("session_id", fields.name, session_id),
            check("request_id", fields.name, request_id),
            rows.pack(check("answered_at", fields.moment, answered_at)),
            rows.pack(check("response_run_id", fields.uuid, response_run_id)),
        )
        tenant = await self._backend.tenant(self._tenant_id)
        return int(await self._backend.run("mark_answered", tenant, *arguments))

    async def expire(self, now: datetime, limit: int) -> Records:
        """Closes up to `limit` rows of any tenant that are due at `now`, for this caller only."""
        return await sweeping.expire(
            self._backend, check("now", fields.moment, now), check("limit", fields.integer, limit)
        )

    async def list_stranded(self, limit: int) -> Records:
        """The rows of waiting runs that have no open row left, oldest `closed_at` first."""
        return await sweeping.list_stranded(self._backend, check("limit", fields.integer, limit))

    async def add_runs(self, runs: Iterable[WorkflowRun]) -> int:
        """Registers runs and returns how many were new. One that exists is left as it is."""
        return await adding.add_runs(self._backend, runs)

    async def get_run(self, run_id: UUID | str) -> WorkflowRun | None:
        run_id = check("run_id", fields.uuid, run_id)
        tenant = await self._backend.tenant(self._tenant_id)
        call = Call(tenant.partition, (b"LINDEX", tenant.run_key(run_id), 0))
        stored = await self._backend.link.call(call)
        return runs.decode(tenant.name, run_id, stored) if stored else None

    async def close_run(
        self,
        run_id: UUID | str,
        status: RunStatus | str,
        *,
        error: str | None = None,
        at: datetime | None = None,
    ) -> bool:
        """Ends a run and closes its open rows. True for exactly one caller."""
        status = check("status", RunStatus, status)
        if not status.is_closed:
            raise InvalidInputError("status: must be Completed, Failed or Canceled")
        arguments = (
            check("run_id", fields.uuid, run_id).bytes,
            runs.STATUS_CODES[status],
            "" if error is None else check("error", fields.text, error),
            b"" if at is None else to_stamp(check("at", fields.moment, at)),
        )
        tenant = await self._backend.tenant(self._tenant_id)
        return bool(int(await self._backend.run("close_run", tenant, *arguments)))

    async def erase_run(self, run_id: UUID | str) -> int:
        """Removes a run with its rows, events and answers. Returns 1, or 0 if there was none."""
        return await self._erase("run", check("run_id", fields.uuid, run_id).bytes)

    async def erase_session(self, session_id: str) -> int:
        """Removes every run of a session, and returns how many."""
        return await self._erase("session", check("session_id", fields.name, session_id))

    async def erase_tenant(self) -> int:
        """Removes every run of the tenant, and returns how many."""
        try:
            return await self._erase("tenant", "")
        except RefusedError:
            raise StoreError(
                "the tenant has rows that are missing from an index: repair, then erase again"
            ) from None

    async def _erase(self, scope: str, identifier: bytes | str) -> int:
        tenant = await self._backend.tenant(self._tenant_id)
        return await self._backend.repeat("erase", tenant, scope, identifier)

    async def purge(self, closed_before: datetime, limit: int) -> int:
        """Erases up to `limit` runs of any tenant that closed at or before that time."""
        closed_before = check("closed_before", fields.moment, closed_before)
        limit = check("limit", fields.integer, limit)
        return await sweeping.purge(self._backend, closed_before, limit)

    async def stats(self) -> Stats:
        """Counts for the whole namespace."""
        return await stats.collect(self._backend)

    async def check(self, *, progress: Progress | None = None) -> CheckReport:
        """Audits the rows against every index, and the servers' settings. Changes nothing."""
        return await audit.Audit(self._backend, progress, repairs=False).run()

    async def repair(self, *, progress: Progress | None = None) -> CheckReport:
        """Like `check`, and rebuilds what is wrong from the rows."""
        return await audit.Audit(self._backend, progress, repairs=True).run()

    async def export_namespace(self, out: TextSink, *, progress: Progress | None = None) -> int:
        """Writes every tenant's data as JSON Lines, and returns how many runs."""
        return await backup.export(self._backend, None, out, progress)

    async def export_tenant(self, out: TextSink, *, progress: Progress | None = None) -> int:
        """Writes the tenant's data as JSON Lines, and returns how many runs."""
        tenant = await self._backend.tenant(self._tenant_id)
        return await backup.export(self._backend, tenant, out, progress)

    async def import_lines(
        self, lines: Iterable[str | bytes], *, progress: Progress | None = None
    ) -> int:
        """Restores an export, such as an open file, and returns how many runs were new."""
        return await backup.restore(self._backend, lines, progress)

    async def drop_namespace(self) -> None:
        """Deletes every key of the namespace, for all tenants, and closes the store."""
        if self._tenant_id:
            raise InvalidInputError("a tenant's view cannot drop the namespace: use erase_tenant")
        await scanning.drop_namespace(self._backend)
        await self.aclose()
