"""The inbox, the worker and the edges."""

import asyncio
import io
import multiprocessing
import os
import queue
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

import pytest
import uvicorn

from benchmarks.report import MAIN, duration, p50_p99, times, verdict
from benchmarks.timing import in_turns, medians, timed
from redis_store import AsyncInbox, AsyncRedisRequestStore, AsyncWorker, Inbox, Worker
from redis_store.http import Caller, bearer_tokens, create_app
from tests.support.samples import HOUR, answer, publish, request, run_of, running
from tests.support.servers import HOST, eventually, free_port

PROMPT = "Refund 120 EUR? The customer says that the lamp arrived damaged. ".ljust(300, ".")
SPAWN = multiprocessing.get_context("spawn")


def note(report, work, result, required=""):
    report.row("Inbox, worker and edges", work=work, result=result, required=required)


def spread(samples):
    return "p50 {}, p99 {}".format(*map(duration, p50_p99(samples)))


@pytest.fixture(scope="module")
def published(rig):
    async def fill(inbox, numbers):
        for number in numbers:
            asked = [request(prompt=PROMPT)]
            await inbox.publish(
                asked, session_id=f"order-{number}", workflow_name="flow", expires_in=24 * HOUR
            )

    async def fill_together(store):
        numbers = iter(range(rig.rows))
        await asyncio.gather(
            *(fill(AsyncInbox(store).for_tenant("acme"), numbers) for _ in range(64))
        )

    with rig.stores("redis", "postgres", "redis-async") as stores:
        rig.run(fill_together(stores["redis-async"]))
        store, rows = stores["redis"].for_tenant("acme"), []
        while page := store.list(take=200, after=rows[-1].cursor if rows else None):
            rows += page
        stores["postgres"].add_runs(map(run_of, rows))
        stores["postgres"].add(rows)
        stores["postgres"].insert(
            "events", [("acme", r.run_id, 0, "Boolean", PROMPT, *[None] * 5) for r in rows]
        )
        stores.settle()
        yield stores


def test_page_with_prompts(report, published):
    calls = {
        "redis": Inbox(published["redis"]).for_tenant("acme").list,
        "postgres": published["postgres"].for_tenant("acme").list_with_events,
    }
    assert calls["redis"]() == calls["postgres"]()
    pair = report.pairs[MAIN, "page of 50 with 300-byte prompts"]
    pair.required, pair.samples = 2, in_turns(calls, each=200)


def serve(url, namespace, port):
    inbox = AsyncInbox(AsyncRedisRequestStore.from_url(url, namespace=namespace))
    app = create_app(inbox, authenticate=bearer_tokens({"token": Caller("acme", "bench", True)}))

    @app.get("/empty")
    async def empty():
        return []

    uvicorn.run(app, host=HOST, port=port, log_level="warning")


@contextmanager
def processes(number, target, *arguments):
    started = [SPAWN.Process(target=target, args=arguments) for _ in range(number)]
    for process in started:
        process.start()
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.join()


def test_http_listing(rig, report, published):
    port, inbox = free_port(), AsyncInbox(published["redis-async"]).for_tenant("acme")
    connection = HTTPConnection(HOST, port)

    def get(path):
        connection.request("GET", path, headers={"Authorization": "Bearer token"})
        with connection.getresponse() as response:
            assert response.status == 200
            return response.read()

    async def library_calls():
        for _ in range(20):
            await inbox.list()

    with processes(1, serve, rig.url, published.name, port), closing(connection):
        eventually(lambda: connection.connect() or True, ignoring=[OSError])
        calls = {
            "listing": lambda: get("/api/workflows/requests"),
            "empty": lambda: get("/empty"),
            "library": lambda: rig.run(library_calls()),
        }
        listing, empty, twenty = medians(calls, each=50).values()
    ratio = listing / (empty + twenty / 20)
    result = f"{duration(listing)}, {times(ratio)} an empty route plus the library call"
    note(report, "HTTP page of 50", result, verdict("at most 2×", ratio <= 2))


def test_command_line_start(rig, report, published):
    settings = os.environ | {"REDIS_STORE_URL": rig.url, "REDIS_STORE_NAMESPACE": published.name}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    commands = {
        "ours": [Path(sys.executable).with_name("redis-store"), "list", "--tenant", "acme"],
        "libraries": [sys.executable, "-c", "import redis; from pydantic import BaseModel"],
    }
    run = partial(subprocess.run, env=settings, capture_output=True, check=True)
    calls = {name: partial(run, command) for name, command in commands.items()}
    taken, floor = medians(calls, turns=21, each=1).values()
    result = f"{duration(taken)}; importing redis-py and pydantic alone takes {duration(floor)}"
    note(report, "`redis-store list`, start to exit", result, verdict("400 ms", taken < 0.4))


def test_export_and_import(rig, report, published):
    out = io.StringIO()
    exporting = timed(lambda: published["redis"].export_namespace(out))
    out.seek(0)
    with rig.stores("redis") as empty:
        importing = timed(lambda: empty["redis"].import_lines(out))
        assert empty["redis"].stats() == published["redis"].stats()
    checking = timed(published["redis"].check)
    for work, seconds in (("export", exporting), ("import", importing), ("check", checking)):
        note(report, work, f"{rig.rows / seconds:,.0f} runs a second")


def test_publish_and_respond(report, published):
    inbox, sessions, waiting = Inbox(published["redis"]).for_tenant("acme"), map(str, count()), []
    calls = {
        "`publish`": lambda: waiting.append(
            publish(inbox, request(prompt=PROMPT), session_id=next(sessions))
        ),
        "`respond`": lambda: answer(inbox, waiting.pop()),
    }
    for work, samples in in_turns(calls, each=200).items():
        note(report, work, spread(samples))


def test_delivery_delays(rig, report):
    with rig.stores("redis") as stores:
        inbox, heard = Inbox(stores["redis"]).for_tenant("acme"), queue.SimpleQueue()
        worker = Worker(inbox)
        worker.on_answer("flow")(lambda _: heard.put(time.perf_counter()))
        worker.on_expired("flow")(
            lambda r: heard.put((datetime.now(UTC) - r.expires_at).total_seconds())
        )
        answers, expiries = [], []
        with running(worker):
            for number in range(500):
                pending = publish(inbox, session_id=str(number))
                time.sleep(0.005)
                started = time.perf_counter()
                answer(inbox, pending)
                answers.append(heard.get() - started)
            for number in range(100):
                publish(inbox, "due", session_id=str(number), expires_in=timedelta(milliseconds=30))
                expiries.append(heard.get())
    note(
        report,
        "`respond` to handler",
        spread(answers),
        verdict("p99 10 ms", p50_p99(answers)[1] < 0.01),
    )
    note(report, "deadline to handler", spread(expiries), verdict("100 ms", max(expiries) < 0.1))


def work(url, namespace, ready):
    async def resume(_): ...

    worker = AsyncWorker(
        AsyncInbox(AsyncRedisRequestStore.from_url(url, namespace=namespace)), concurrency=64
    )
    worker.on_answer("flow")(resume)
    ready.release()
    asyncio.run(worker.run())


@pytest.mark.parametrize("workers", [1, 3])
def test_whole_lifecycles(rig, report, workers):
    lifecycles = 20_000

    async def client(inbox, numbers):
        for number in numbers:
            [pending] = await inbox.publish(
                [request(prompt=PROMPT)], session_id=str(number), workflow_name="flow"
            )
            await inbox.respond(pending.run_id, "q", approved=True)

    async def live(store):
        numbers, inbox = iter(range(lifecycles)), AsyncInbox(store).for_tenant("acme")
        await asyncio.gather(*(client(inbox, numbers) for _ in range(64)))
        while (await store.stats()).queued_deliveries:
            await asyncio.sleep(0.01)

    ready = SPAWN.Semaphore(0)
    with (
        rig.stores("redis", "redis-async") as stores,
        processes(workers, work, rig.url, stores.name, ready),
    ):
        for _ in range(workers):
            ready.acquire()
        seconds = timed(lambda: rig.run(live(stores["redis-async"])))
    note(
        report,
        f"publish, answer and deliver, {workers} worker(s)",
        f"{lifecycles / seconds:,.0f} a second",
    )
