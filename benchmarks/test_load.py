"""Many callers at once, and what the servers spend."""

import asyncio
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import psutil
import pytest

from benchmarks.report import duration, times, verdict
from benchmarks.shapes import TYPICAL
from benchmarks.sql.postgres import PostgresStore
from benchmarks.timing import timed
from benchmarks.works import Supply
from redis_store import RedisRequestStore

TENANT = TYPICAL.tenant(0)
TURNS, CALLS = 5, 4000


@pytest.fixture(scope="module")
def loaded(rig):
    with rig.stores("redis", "postgres", "redis-async", "postgres-async") as stores:
        stored = stores.load(TYPICAL.stream(), rig.rows)
        stores.settle()
        yield stores, stored


def note_rates(report, work, calls, seconds):
    ours, theirs = (calls / median(taken) for taken in seconds)
    report.row(
        "Calls a second",
        work=work,
        Redis=f"{ours:,.0f}",
        PostgreSQL=f"{theirs:,.0f}",
        ratio=times(ours / theirs),
        required=verdict(2, ours >= 2 * theirs),
    )


def test_server_cpu_per_page(rig, report, loaded):
    if not (rig.server and rig.postgres):
        pytest.skip("needs servers on this machine")
    stores, pages = loaded[0], 20_000
    [(backend,)] = stores["postgres"].fetch("SELECT pg_backend_pid()")

    def cpu(pid, call):
        process = psutil.Process(pid)
        before = sum(process.cpu_times()[:2])
        for _ in range(pages):
            call()
        return (sum(process.cpu_times()[:2]) - before) / pages

    ours = cpu(rig.server.process.pid, stores["redis"].for_tenant(TENANT).list)
    theirs = cpu(backend, stores["postgres"].for_tenant(TENANT).list)
    report.row(
        "Server CPU for a first page, system time included",
        Redis=duration(ours),
        PostgreSQL=duration(theirs),
        ratio=times(theirs / ours),
        required=verdict(10, theirs >= 10 * ours),
        Redis_for_a_PING=duration(cpu(rig.server.process.pid, rig.server.admin.ping)),
    )


@pytest.mark.parametrize("work", ["pages", "adds", "marks"])
def test_64_asyncio_callers(rig, report, loaded, work):
    stores, stored = loaded
    new = stores.prepare(TYPICAL.stream(seed=1), TURNS * CALLS) if work == "adds" else []
    stores.settle()
    method, arguments = {
        "pages": ("list", Supply.query),
        "adds": ("add", lambda supply: supply.rows(1)),
        "marks": ("mark_answered", Supply.mark),
    }[work]

    async def turn(call, calls):
        async def caller():
            for _, positional, keywords in calls:
                await call(*positional, **keywords)

        await asyncio.gather(*(caller() for _ in range(64)))

    supplies = {side: Supply(stored, new) for side in ("redis-async", "postgres-async")}
    seconds = {side: [] for side in supplies}
    for _ in range(TURNS):
        for side, supply in supplies.items():
            calls = iter([arguments(supply) for _ in range(CALLS)])
            job = turn(getattr(stores[side].for_tenant(TENANT), method), calls)
            seconds[side].append(timed(lambda job=job: rig.run(job)))
    note_rates(report, f"64 asyncio callers: {work}", CALLS, seconds.values())


def mixed_load(side, place, name, stored, new, together):
    root = (
        RedisRequestStore.from_url(place, namespace=name)
        if side == "redis"
        else PostgresStore(place, name)
    )
    store, supply = root.for_tenant(TENANT), Supply(stored, new)
    mix = [
        *[store.list] * 80,
        *[lambda: store.add(*supply.rows(1)[1])] * 10,
        *[lambda: store.mark_answered(*supply.mark()[1])] * 8,
        *[lambda: store.expire(*supply.expiry(10)[1])] * 2,
    ] * (len(new) // 10)
    random.Random(1).shuffle(mix)
    store.list()
    together.wait()
    started = time.monotonic()
    for call in mix:
        call()
    ended = time.monotonic()
    root.close()
    return started, ended


def test_mixed_load_from_4_processes(rig, report, loaded):
    stores, stored = loaded
    context, stream = multiprocessing.get_context("spawn"), TYPICAL.stream(seed=2)
    seconds = {"redis": [], "postgres": []}
    with context.Manager() as manager, ProcessPoolExecutor(4, context) as pool:
        for _ in range(TURNS):
            shares = [
                (random.sample(stored, 400), stores.prepare(stream, CALLS // 20)) for _ in range(4)
            ]
            stores.settle()
            for side, place in zip(seconds, (rig.url, rig.dsn), strict=True):
                together = manager.Barrier(4)
                jobs = [
                    pool.submit(mixed_load, side, place, stores.name, *s, together) for s in shares
                ]
                starts, ends = zip(*(job.result() for job in jobs), strict=True)
                seconds[side].append(max(ends) - min(starts))
    note_rates(report, "mixed load from 4 processes", 2 * CALLS, seconds.values())
