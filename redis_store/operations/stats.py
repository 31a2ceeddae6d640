"""Counts for a namespace, in one bounded step for every 200 tenants."""

from datetime import timedelta

from redis_store.operations.reports import Stats
from redis_store.store.backend import Backend


async def collect(backend: Backend) -> Stats:
    link = backend.link
    cursors = dict.fromkeys((await backend.open()).partitions, b"0")
    by_partition, by_tenant = {}, {}
    while cursors:
        replies = await link.all([link.script("stats", *scan) for scan in cursors.items()])
        for partition, (cursor, overdue, age, stranded, *tenants) in zip(
            list(cursors), replies, strict=True
        ):
            by_partition[partition] = overdue, age, stranded
            by_tenant.update({tenant: counts for tenant, *counts in tenants})  # a scan may repeat
            cursors[partition] = cursor
        cursors = {partition: cursor for partition, cursor in cursors.items() if cursor != b"0"}

    overdue, ages, stranded = zip(*by_partition.values(), strict=True)
    open_, answered, queued, failed = map(sum, zip((0, 0, 0, 0), *by_tenant.values(), strict=True))
    return Stats(
        open=open_,
        answered=answered,
        overdue=sum(overdue),
        oldest_overdue_age=timedelta(milliseconds=max(ages)) if any(overdue) else None,
        stranded=sum(stranded),
        queued_deliveries=queued,
        failed_deliveries=failed,
    )
