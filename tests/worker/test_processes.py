"""Workers as real processes that die, freeze and are overtaken inside a handler."""

import multiprocessing
import os
import signal
import threading
from datetime import timedelta

import pytest

from redis_store import Inbox, LeaseLostError, RedisRequestStore, Worker
from tests.conftest import on_backends, sync_only
from tests.support.samples import answer, publish, recording_worker, running
from tests.support.servers import eventually

pytestmark = [sync_only, on_backends("newest", "cluster")]
LEASE = timedelta(milliseconds=400)
REFUSED = 7


def work(url, namespace, script):
    inbox = Inbox(RedisRequestStore.from_url(url, namespace=namespace))
    worker = Worker(inbox, lease=LEASE, backoff=timedelta(0))
    has_ended = threading.Event()

    @worker.on_answer("flow")
    def resume(response):
        for action in script:
            if action != "publish":
                signal.raise_signal(action)  # after `kill`, this thread could run on for a moment
                continue
            try:
                publish(inbox, "next", run_id=response.response_run_id)
            except LeaseLostError:
                os._exit(REFUSED)
        has_ended.set()

    worker.run_once()
    has_ended.wait(20)  # a worker does not wait for a handler that has lost its lease


@pytest.fixture
def start(backends, backend, namespace):
    context, started = multiprocessing.get_context("spawn"), []

    def start(*script):
        started.append(
            context.Process(target=work, args=(backends[backend].url, namespace, script))
        )
        started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.join()


def freeze_in_handler(start):
    process = start(signal.SIGSTOP, "publish")
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    return process


def thaw(process):
    os.kill(process.pid, signal.SIGCONT)
    process.join(30)
    return process.exitcode


def test_a_killed_handlers_answer_goes_to_the_next_worker(inbox, store, start):
    first = answer(inbox, publish(inbox))
    start(signal.SIGKILL).join()
    worker, heard = recording_worker(inbox)
    with running(worker):
        [second] = eventually(lambda: heard)
    runs = [store.get_run(response.response_run_id) for response in (first, second)]
    assert [(run.status, run.error) for run in runs] == [
        ("Failed", "LeaseLost"),
        ("Completed", None),
    ]


def test_a_handler_that_publishes_and_dies_is_not_repeated(inbox, start):
    answer(inbox, publish(inbox))
    start("publish", signal.SIGKILL).join()
    answer(inbox, inbox.get("s", "next"))
    worker, heard = recording_worker(inbox)
    with running(worker):
        eventually(lambda: heard)
    assert [response.request_id for response in heard] == ["next"]


def test_a_worker_frozen_past_its_lease_can_no_longer_publish(inbox, start):
    answer(inbox, publish(inbox))
    frozen = freeze_in_handler(start)
    worker, heard = recording_worker(inbox)
    with running(worker):
        eventually(lambda: heard)
    assert (thaw(frozen), inbox.list()) == (REFUSED, [])


@pytest.mark.parametrize("how", ["cancel", "erase_session"])
def test_a_cancel_or_erasure_while_a_handler_runs(inbox, store, start, how):
    answer(inbox, publish(inbox))
    frozen = freeze_in_handler(start)
    assert getattr(inbox if how == "cancel" else store, how)("s") == 2
    assert (thaw(frozen), inbox.list(state="all")) == (REFUSED, [])
