"""Many threads, tasks and processes on one namespace."""

import asyncio
import multiprocessing
import random
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import pytest

from redis_store import (
    AsyncInbox,
    AsyncRedisRequestStore,
    RedisRequestStore,
    StoreFullError,
    UnknownRunError,
)
from tests.conftest import on_backends, sync_only
from tests.support.proxy import Proxy
from tests.support.samples import HOUR, at, put, request, row, run_of
from tests.support.servers import Server


@sync_only
@on_backends("newest", "cluster")
def test_a_thousand_threads_wait_their_turn(store):
    records = [row(f"q{n}", time=n) for n in range(1000)]
    store.add_runs(map(run_of, records))
    together = threading.Barrier(1000)

    def call(record):
        together.wait(60)
        return store.add([record]), store.list_by_run(record.run_id)

    with ThreadPoolExecutor(1000) as pool:
        assert list(pool.map(call, records)) == [(1, [record]) for record in records]


def test_tasks_share_round_trips_but_not_errors_or_cancellations(server, namespace):
    async def scenario(proxy):
        async with AsyncRedisRequestStore.from_url(proxy.url, namespace=namespace) as root:
            store, records = root.for_tenant("acme"), [row(f"q{n}") for n in range(1000)]
            await store.add_runs(run_of(record) for n, record in enumerate(records) if n % 3)
            proxy.requests = 0
            calls = [asyncio.create_task(store.add([record])) for record in records]
            for turn in range(2):  # some before they are sent, some in flight
                await asyncio.sleep(0)
                for call in calls[1 + 3 * turn :: 6]:
                    call.cancel()
            results = await asyncio.gather(*calls, return_exceptions=True)
        assert {type(result) for result in results[0::3]} == {UnknownRunError}
        assert {type(result) for result in results[1::3]} == {asyncio.CancelledError}
        assert set(results[2::3]) == {1}
        assert proxy.requests < 200

    with Proxy(server.port) as proxy:
        asyncio.run(scenario(proxy))


def test_a_full_server_refuses_every_call_of_a_batch_whole():
    async def scenario(server):
        async with AsyncRedisRequestStore.from_url(server.url) as root:
            inbox = AsyncInbox(root).for_tenant("acme")
            asked = [request("q")]
            publish = partial(inbox.publish, asked, workflow_name="flow", remind_after=[HOUR])
            published = await asyncio.gather(*(publish(session_id=f"s{n}") for n in range(20)))
            before = {key: server.admin.dump(key) for key in server.admin.keys("*")}
            server.admin.config_set("maxmemory", 1)
            results = await asyncio.gather(
                *(publish(session_id=f"new{n}") for n in range(20)),
                *(inbox.respond(pending.run_id, "q", approved=True) for [pending] in published),
                return_exceptions=True,
            )
            assert {type(result) for result in results} == {StoreFullError}
            assert {key: server.admin.dump(key) for key in server.admin.keys("*")} == before

    with Server() as server:
        asyncio.run(scenario(server))


@sync_only
@on_backends("newest", "cluster", "sentinel")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_store_survives_fork(store):
    def add_many(prefix):
        for number in range(200):
            put(store, row(f"{prefix}{number}"))

    put(store, row())
    children = [multiprocessing.get_context("fork").Process(target=add_many, args=p) for p in "ab"]
    for child in children:
        child.start()
    add_many("c")
    for child in children:
        child.join(60)
    assert ([child.exitcode for child in children], store.count()) == ([0, 0], 601)


def race(url, namespace, records, seed):
    random.Random(seed).shuffle(records)
    added, claimed = 0, []
    with RedisRequestStore.from_url(url, namespace=namespace) as store:
        for record in records:
            added += store.add([record])
            own = store.for_tenant(record.tenant_id)
            own.mark_answered(record.session_id, record.request_id, uuid4(), at(0))
            claimed += store.expire(at(999), 3)
    return added, [record.run_id for record in claimed]


@sync_only
@on_backends("redis7", "redis8", "cluster")
def test_racing_processes_add_and_claim_each_row_once(root, backends, backend, namespace):
    records = [row(f"q{n % 40}", tenant_id=f"t{n % 7}", deadline=n % 50) for n in range(500)]
    root.add_runs(map(run_of, records))
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(race, backends[backend].url, namespace, records, n) for n in range(4)]
        added, claimed = zip(*(job.result() for job in jobs), strict=True)
    assert sum(added) == len(records)
    assert Counter(run for runs in claimed for run in runs) == Counter(r.run_id for r in records)
