"""What both adapters promise. Every step of a workflow happens in a new process."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.conftest import on_one_server
from tests.engines.flows import LEASE
from tests.support.samples import answer, at

pytestmark = on_one_server


class Host:
    def __init__(self, inbox, **settings):
        self.inbox, self.settings, self.folder = inbox, settings, Path(settings["folder"])

    def run(self, *sessions, exits=0):
        """Starts the sessions, then does a worker's due work."""
        argument = json.dumps(self.settings | {"sessions": sessions})
        assert subprocess.call([sys.executable, "-m", "tests.engines.flows", argument]) == exits

    def crash(self, where, *sessions):
        (self.folder / f"die-{where}").touch()
        self.run(*sessions, exits=-signal.SIGKILL)
        time.sleep(LEASE.total_seconds())

    def pending(self):
        return {request.prompt: request for request in self.inbox.list()}

    def effects(self, label="acme/s"):
        lines = (self.folder / "effects").read_text().splitlines()
        return [line.removeprefix(f"{label} ") for line in lines if line.startswith(f"{label} ")]


@pytest.fixture(params=["agent-framework", "langgraph-sync", "langgraph-async"])
def host(request, server, namespace, tmp_path, inbox):
    place = {
        "engine": request.param,
        "url": server.url,
        "namespace": namespace,
        "folder": str(tmp_path),
    }
    return lambda stages, **options: Host(inbox, stages=stages, **place, **options)


def test_parallel_requests_and_a_loop_that_asks_the_same_again(host, inbox):
    host = host([["a", "b"], ["a"]])
    host.run("acme/s")
    first = host.pending()
    answer(inbox, first["b"], False)
    host.run("acme/s")  # starting again changes nothing, and the answered b is not asked again
    assert host.pending().keys() == {"a"}
    assert (
        host.pending()["a"].run_id == inbox.get_response("s", first["b"].request_id).response_run_id
    )

    answer(inbox, first["a"])
    host.run()
    again = host.pending()["a"]
    assert again.request_id != first["a"].request_id
    answer(inbox, first["a"])  # a second click on the first question does not answer the second
    answer(inbox, again, False)
    host.run()
    assert host.effects() == ["began", "b False", "a True", "a False", "finished"]
    assert inbox.list() == inbox.list_failed() == []


def test_two_answers_at_the_same_moment_and_two_workers(host, inbox):
    host = host([["a", "b"]])
    host.run("acme/s")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda request: answer(inbox, request), host.pending().values()))
        list(pool.map(lambda _: host.run(), range(2)))
    assert sorted(host.effects()) == ["a True", "b True", "began", "finished"]


def test_sessions_and_tenants_resume_their_own_checkpoints(host, inbox):
    host = host([["a"]])
    host.run("acme/s", "acme/later", "other/s")
    answer(inbox, inbox.list()[0])
    host.run()
    assert host.effects() == ["began", "a True", "finished"]
    assert host.effects("acme/later") == host.effects("other/s") == ["began"]


def test_crashes_between_the_checkpoint_and_the_publish_repeat_nothing(host, inbox):
    host = host([["a"], ["b"]])
    host.crash("publish", "acme/s")
    assert inbox.list() == []
    host.run("acme/s")
    answer(inbox, host.pending()["a"])
    host.crash("publish")
    host.run()
    assert (host.effects(), host.pending().keys()) == (["began", "a True"], {"b"})

    answer(inbox, host.pending()["b"])
    host.crash("handler")  # after the engine has accepted the answer, before it has acted on it
    host.run()
    assert host.effects() == ["began", "a True", "b True", "finished"]


def test_an_expiry_ends_the_workflow_visibly(host, store):
    host = host([["a", "b"]], expires_in=3600)
    host.run("acme/s")
    asked = host.pending()["a"]
    store.expire(at(10**9), 9)
    host.run()
    run = store.get_run(asked.run_id)
    assert (run.status, run.error, host.effects()) == (
        "Failed",
        "WorkflowRequestExpired",
        ["began"],
    )
    assert store.stats().queued_deliveries == 0


def test_an_expiry_resumes_with_the_chosen_answer(host, store):
    host = host([["a", "b"], ["c"]], expires_in=3600, on_expiry={"approved": False})
    host.run("acme/s")
    store.expire(at(10**9), 9)
    host.run()
    assert (sorted(host.effects()), host.pending().keys()) == (
        ["a False", "b False", "began"],
        {"c"},
    )
