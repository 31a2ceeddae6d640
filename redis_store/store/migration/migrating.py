"""The steps of a migration: copy and verify, drop the old data, and open the namespace.

It goes on from the partitions' stages, so a run that was killed can be repeated, and a second one
takes over from the first. No store opens until they are all at the final one.
"""

from datetime import UTC, datetime, timedelta

from redis_store import fields
from redis_store.errors import ConfigurationError
from redis_store.formats.keys import FormatRecord, Keyspace
from redis_store.positions import from_stamp
from redis_store.store import opening
from redis_store.store.backend import Backend
from redis_store.store.backup.exporting import tenants
from redis_store.store.backup.importing import Importer
from redis_store.store.migration import stages
from redis_store.store.migration.copying import Attempt
from redis_store.store.migration.deleting import delete, is_obsolete
from redis_store.store.reports import MigrationReport, Progress
from redis_store.transport.client import Client
from redis_store.transport.requests import Request


async def migrate(backend: Backend, progress: Progress | None) -> MigrationReport:
    client, namespace = backend.client.registering_with(stages.taken_over), backend.namespace
    usual, stored = await opening.read_records(client, namespace)
    if isinstance(stored[0], Exception):
        raise stored[0]
    if stored[0] is None:
        raise ConfigurationError(f"there is no namespace {namespace.name} on this server")
    size = opening.decode_record(namespace, stored[0]).partitions
    await opening.refuse_unsafe_servers(client, usual)

    found = [await stages.read(client, namespace, p) for p in namespace.partitions(size)]
    verified = next(filter(stages.is_verified, found), None)
    dropping = stages.dropping(verified or FormatRecord.new(size))
    # Where a migrated namespace lacks a record, its stores restore that.
    behind = [n for n, r in enumerate(found) if not stages.is_verified(r) and (r or not verified)]
    if behind:
        copying = stages.copying(size, after=max(map(stages.attempt_of, found)))
        attempt = Attempt(client, stages.part_of(namespace, copying, behind), progress)
        await attempt.take_over([found[n] for n in behind])
        await attempt.copy(may_undo=not verified)
        await attempt.switch(dropping)

    whole = Keyspace(namespace, stages.final(dropping))
    report = MigrationReport(runs=0, keeps_everything=False)
    if unfinished := [n for n, record in enumerate(found) if n in behind or record == dropping]:
        report = await _finish(client, stages.part_of(namespace, dropping, unfinished), whole)
    await delete(client, whole, is_obsolete)  # a failover can bring the last ones back
    return report


async def _finish(client: Client, part: Keyspace, whole: Keyspace) -> MigrationReport:
    """The old data goes before any store can open, since an erasure would not reach it."""
    await delete(client, part, is_obsolete)
    keeps_everything = await _has_old_history(client, whole)
    if keeps_everything:
        await Importer(client, part, None).keep_at_least(timedelta.max)
    runs = 0
    async for tenant in tenants(client, whole):
        runs += await client.command(tenant.partition, "HLEN", tenant.key("runs"))
    # A store may read the first partition's record alone, so that one is last.
    await stages.swap(client, part.partitions[::-1], part.record, whole.record)
    return MigrationReport(runs=runs, keeps_everything=keeps_everything)


async def _has_old_history(client: Client, keyspace: Keyspace) -> bool:
    """Format 1 did not record a worker's retention. Old closed runs show that it was long."""
    reads = [Request.of_command(p, "ZRANGE", p.key("closed"), 0, 0) for p in keyspace.partitions]
    cutoff = datetime.now(UTC) - fields.DEFAULT_RETENTION - timedelta(days=1)
    return any(from_stamp(m) < cutoff for members in await client.send_all(reads) for m in members)
