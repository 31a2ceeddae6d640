"""wait, ask and watch."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from redis_store import (
    AsyncInbox,
    AsyncRedisRequestStore,
    InvalidInputError,
    RequestExpiredError,
    RunNotWaitingError,
    UnknownRequestError,
    WaitTimeoutError,
)
from redis_store.inbox import waiting
from tests.conftest import inbox_of, on_backends, open_store
from tests.support.proxy import Proxy
from tests.support.samples import HOUR, answer, at, publish, recording_worker, request
from tests.support.servers import Server, eventually


@pytest.fixture(autouse=True)
def no_polling(monkeypatch):
    """So that only the server's wake-up can end a wait in time."""
    monkeypatch.setattr(waiting, "_POLL", 3600)


@pytest.fixture
def later():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def test_wait_is_woken_by_the_answer(inbox, later):
    pending = publish(inbox)
    waiter = later(inbox.wait, "s", "q", 60)
    time.sleep(0.05)
    response = answer(inbox, pending)
    assert waiter.result(10) == response == inbox.wait("s", "q", 0)


def test_wait_raises_for_every_other_outcome(inbox, later):
    with pytest.raises(UnknownRequestError):
        inbox.wait("s", "q")
    publish(inbox)
    with pytest.raises(WaitTimeoutError):
        inbox.wait("s", "q", 0.02)
    publish(inbox, "soon", expires_in=timedelta(milliseconds=50))
    with pytest.raises(RequestExpiredError):
        inbox.wait("s", "soon")
    waiter = later(inbox.wait, "s", "q", 60)
    time.sleep(0.05)
    inbox.cancel("s")
    assert type(waiter.exception(10)) is RunNotWaitingError


def test_ask_tells_no_worker(inbox, later):
    asking = later(inbox.ask, "Name?", form="text", expires_in=HOUR)
    [pending] = eventually(inbox.list)
    inbox.respond(pending.run_id, pending.request_id, text="Ada")
    assert (pending.prompt, asking.result(10).text) == ("Name?", "Ada")
    assert recording_worker(inbox, "ask")[0].run_once() == 0


def test_an_answer_given_during_an_outage_is_not_missed(server, namespace, interface, later):
    with (
        Proxy(server.port) as proxy,
        open_store(proxy.url, interface, namespace=namespace) as far,
        open_store(server.url, namespace=namespace) as near,
    ):
        direct = inbox_of(near).for_tenant("acme")
        pending = publish(direct)
        waiter = later(inbox_of(far).for_tenant("acme").wait, "s", "q", 60)
        eventually(lambda: server.admin.pubsub_channels(f"{namespace}:*"))
        proxy.is_cut = True
        eventually(lambda: not server.admin.pubsub_channels(f"{namespace}:*"))
        response = answer(direct, pending)
        proxy.is_cut = False
        assert waiter.result(20) == response


def test_a_thousand_waiters_share_a_connection():
    async def scenario(server):
        async with AsyncRedisRequestStore.from_url(server.url) as store:
            inbox = AsyncInbox(store).for_tenant("acme")
            asks = [asyncio.create_task(inbox.ask(str(n), expires_in=HOUR)) for n in range(1000)]
            while await inbox.count() < 1000:
                await asyncio.sleep(0.05)
            while page := await inbox.list(take=200):
                for pending in page:
                    await inbox.respond(pending.run_id, "ask", approved=True, text=pending.prompt)
            assert [r.text for r in await asyncio.gather(*asks)] == [str(n) for n in range(1000)]
            assert len(server.admin.client_list("pubsub")) == 1
            assert len(server.admin.client_list()) < 10

    with Server() as server:
        asyncio.run(scenario(server))


def summary(changes):
    return [(change.kind, change.session_id, change.request_id) for change in changes]


def test_watch_tells_the_tenants_changes_and_resumes(inbox, store):
    publish(inbox, "before", session_id="old")
    watch = inbox.watch(timeout=0)
    first = publish(inbox, "a", request("b", expires_at=at(0)), "c")
    publish(inbox.for_tenant("other"))
    answer(inbox, first)
    store.expire(at(0), 9)
    inbox.cancel("s")
    changes = list(watch)
    assert summary(changes) == [
        *(("published", "s", name) for name in "abc"),
        ("answered", "s", "a"), ("expired", "s", "b"), ("cancelled", "s", "c"),
    ]  # fmt: skip
    assert {change.run_id for change in changes} == {first.run_id}
    assert watch.cursor == changes[-1].cursor
    assert list(inbox.watch(after=changes[2].cursor, timeout=0)) == changes[3:]


def test_watch_is_woken_and_forgets_erased_ids(inbox, store, later):
    watch = inbox.watch(timeout=60)
    step = later(next, watch)
    time.sleep(0.05)
    publish(inbox)
    assert step.result(10).kind == "published"
    publish(inbox, session_id="gone")
    store.erase_session("gone")
    assert summary([next(watch), next(watch)]) == [
        ("published", None, None),
        ("cancelled", None, None),
    ]
    store.erase_tenant()
    assert next(watch).kind == "missed"
    with pytest.raises(InvalidInputError, match="after"):
        inbox.watch(after="yesterday")


@on_backends("newest")
def test_a_reader_who_has_fallen_behind_is_told(inbox):
    from_empty = inbox.watch(timeout=0)
    publish(inbox)
    from_first = inbox.watch(timeout=0)
    for session in "abc":
        publish(inbox, *map(str, range(1700)), session_id=session)
    assert [next(from_empty).kind, next(from_first).kind] == ["missed", "missed"]
    publish(inbox, "next")
    assert summary(from_first) == [("published", "s", "next")]
