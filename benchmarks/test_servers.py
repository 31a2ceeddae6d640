"""What needs servers of its own: memory, growth, time on the server, and durability."""

import io
import time
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from itertools import count
from statistics import median

import pytest

from benchmarks.report import duration, times, verdict
from benchmarks.rig import LOGGED, Stores
from benchmarks.shapes import SHAPES, START, TYPICAL, Shape, take
from benchmarks.timing import medians, timed
from benchmarks.works import ALL_DUE, NEW_ROWS, READS, TURNS, WORKS, Supply, caller
from redis_store import Inbox, RedisRequestStore
from tests.support.samples import answer, publish, recording_worker, request
from tests.support.servers import HOST, Server, eventually

LARGE = "x" * 1_000_000


def used_memory(server):
    return server.admin.info("memory")["used_memory"]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_memory(rig, report, shape):
    with Server() as server, RedisRequestStore.from_url(server.url) as store:
        # What the server sets up once, such as scripts and statistics, is no cost of a row.
        Stores(redis=store).load(shape.stream(seed=1), 100)
        before = used_memory(server)
        stored = Stores(redis=store).load(shape.stream(), rig.rows)
        for number in range(shape.tenants):  # reading moves a small listing out of its compact form
            store.for_tenant(shape.tenant(number)).list()
        size = (used_memory(server) - before) / len(stored)
    required = verdict("1,300", size <= 1300)
    report.row("Memory for an open row", data=shape.name, bytes=f"{size:,.0f}", required=required)


def test_memory_of_published_requests(rig, report):
    with Server() as server, RedisRequestStore.from_url(server.url) as store:
        before, inbox, number = used_memory(server), Inbox(store).for_tenant("acme"), rig.rows // 4
        for session in range(number):
            publish(
                inbox,
                request(prompt="x" * 300),
                session_id=f"order-{session:010}",
                expires_in=timedelta(1),
            )
        size = (used_memory(server) - before) / number
    report.row(
        "Memory for an open row", data="published, with a 300-byte prompt", bytes=f"{size:,.0f}"
    )


def test_growth(rig, report, pytestconfig):
    if not pytestconfig.option.million:
        pytest.skip("pass --million")
    with ExitStack() as stack:
        sizes = {}
        for parts in (1, 10):
            store = stack.enter_context(
                RedisRequestStore.from_url(stack.enter_context(Server(**LOGGED)).url)
            )
            stores, stream = Stores(redis=store), TYPICAL.stream()
            stored = [row for _ in range(parts) for row in stores.load(stream, rig.rows)[::parts]]
            sizes[parts] = store, Supply(stored, stores.prepare(TYPICAL.stream(seed=1), NEW_ROWS))
            sizes[parts][1].size = rig.rows * parts
            stores.settle()
        for work in WORKS:
            calls = {parts: caller(store, work, supply) for parts, (store, supply) in sizes.items()}
            each = READS if work.is_read else work.calls
            small, large = medians(calls, turns=TURNS, each=each).values()
            report.row(
                "Growth to ten times the rows",
                work=work.name,
                before=duration(small),
                after=duration(large),
                change=f"{large / small - 1:+.0%}",
                required=verdict("+30%", large <= 1.3 * small),
            )


def test_time_on_the_server(rig, report, pytestconfig):
    """The longest command that each bulk operation sends, from the server's slow log."""
    rows = rig.rows * (10 if pytestconfig.option.million else 1)
    config = {"slowlog_log_slower_than": 300, "slowlog_max_len": 200_000}
    with Server(**config) as server, RedisRequestStore.from_url(server.url) as root:
        stream, store, out = TYPICAL.stream(), root.for_tenant(TYPICAL.tenant(0)), io.StringIO()
        inbox, few = Inbox(root).for_tenant("inbox"), rig.rows // 10
        worker, _ = recording_worker(inbox, concurrency=64, retention=None)

        def backlog():
            for session in range(few):
                answer(
                    inbox,
                    publish(inbox, "a", request("b", expires_at=ALL_DUE), session_id=str(session)),
                )

        def across_large_runs():
            large = Shape("large runs", rows_per_run=1000, decoration="-" * 100)
            runs, records = take(large.stream(seed=1), rig.rows)
            root.add_runs(runs)
            for sequence in range(1000):
                due = {"expires_at": START + timedelta(seconds=sequence)}
                root.add([record.model_copy(update=due) for record in records[sequence::1000]])
            root.expire(START + timedelta(seconds=998), len(records))

        def large_answers():
            for session in range(100):
                pending = publish(inbox, request(form="Text"), session_id=f"large-{session}")
                inbox.respond(pending.run_id, "q", text=LARGE)
            worker.run_once()
            inbox.store.erase_tenant()

        def large_page():
            for session in range(50):
                publish(inbox, request(prompt=LARGE), session_id=str(session))
            inbox.list()

        def control():
            """The same work on every call, so that a long one is the machine's doing."""
            until = time.monotonic() + rows / 10_000
            while time.monotonic() < until:
                server.admin.eval("for i = 1, 500000 do end", 0)

        steps = {
            "add_runs, add": lambda: [
                len(Stores(redis=root).load(stream, rig.rows)) for _ in range(rows // rig.rows)
            ],
            "publish, respond": backlog,
            "export": lambda: inbox.store.export_tenant(out),
            "erase_tenant, published": inbox.store.erase_tenant,
            "import": lambda: root.import_lines(out.getvalue().splitlines()),
            "check, stats": lambda: (root.check(), root.stats()),
            "expire": lambda: [root.expire(ALL_DUE, few) for _ in range(rows // few + 1)],
            "worker with a backlog": worker.run_once,
            "purge": lambda: root.purge(ALL_DUE, rows // 2),
            "erase_tenant": store.erase_tenant,
            "add and expire across runs of 1,000 rows": across_large_runs,
            "answers of 1 MB: respond, deliver, erase": large_answers,
            "prompts of 1 MB: publish 50, list them": large_page,
            "the same page behind a cursor": lambda: inbox.list(after=inbox.list(take=1)[0].cursor),
            "control: an empty loop in Lua": control,
        }
        for work, step in steps.items():
            server.admin.slowlog_reset()
            step()
            entries = server.send("SLOWLOG", "GET", -1)
            # A command inside a script is logged too, without the client's address.
            taken = sorted(entry[2] for entry in entries if HOST.encode() in entry[4]) or [0]
            report.row(
                f"Commands over 0.3 ms on the server, with {rows:,} rows",
                work=work,
                number=f"{len(taken):,}",
                median=duration(taken[len(taken) // 2] / 1e6),
                longest=duration(taken[-1] / 1e6),
                over_10_ms=sum(micros > 10_000 for micros in taken),
            )


def test_fsync_on_every_write(rig, report):
    with (
        Server(**LOGGED | {"appendfsync": "always"}) as server,
        RedisRequestStore.from_url(server.url) as ours,
        rig.stores("postgres", "sqlite", fsync=True) as stores,
    ):
        stores["redis"] = ours
        stored = stores.load(TYPICAL.stream(), rig.rows)
        new = stores.prepare(TYPICAL.stream(seed=1), NEW_ROWS)
        stores.settle()
        supplies = {side: Supply(stored, new) for side in stores}
        for work in (work for work in WORKS if not work.is_read):
            calls = {side: caller(stores[side], work, supplies[side]) for side in stores}
            taken = medians(calls, turns=TURNS, each=work.calls)
            report.row(
                "With an fsync on every write",
                work=work.name,
                Redis=duration(taken["redis"]),
                to_PostgreSQL=times(taken["postgres"] / taken["redis"]),
                to_SQLite=times(taken["sqlite"] / taken["redis"]),
            )


def test_the_cost_of_confirmation(report):
    always = LOGGED | {"appendfsync": "always"}
    settings = {
        "appendfsync everysec": (LOGGED, {}),
        "appendfsync always": (always, {}),
        "appendfsync always, `fsync=True`": (always, {"fsync": True}),
        "appendfsync everysec, `fsync=True`": (LOGGED, {"fsync": True}),
        "appendfsync everysec, `min_replicas=1`": (LOGGED, {"min_replicas": 1}),
        "appendfsync always, `fsync=True, min_replicas=1`": (
            always,
            {"fsync": True, "min_replicas": 1},
        ),
    }
    for name, (config, options) in settings.items():
        with ExitStack() as stack:
            primary = stack.enter_context(Server(**config))
            if "min_replicas" in options:
                replica = stack.enter_context(Server(**config, replicaof=f"{HOST} {primary.port}"))
                eventually(replica.is_linked_replica)
            store = stack.enter_context(RedisRequestStore.from_url(primary.url, **options))
            inbox, sessions = Inbox(store).for_tenant("acme"), map(str, count())
            samples, until = [], time.monotonic() + 4
            while time.monotonic() < until:
                samples.append(timed(partial(publish, inbox, session_id=next(sessions))))
            taken = median(samples)
        report.row(
            "One `publish` under each durability setting", setting=name, median=duration(taken)
        )
