"""Runs, erasure and purging."""

from uuid import UUID, uuid4

import pytest

from redis_store import InvalidInputError, UnknownRunError
from tests.conftest import on_backends
from tests.support.inspection import Raw
from tests.support.samples import FOREVER, at, changed, closed, put, row, run_of


def test_a_run_is_registered_once_and_waits_with_its_first_row(store, root):
    record = row()
    run = run_of(record)
    assert store.add_runs([run, changed(run, workflow_name="other")]) == 1
    assert store.add_runs([changed(run, status="Failed")]) == 0
    assert store.get_run(str(run.run_id)) == run
    store.add([record])
    assert store.get_run(run.run_id) == changed(run, status="AwaitingInput")
    assert root.for_tenant("other").get_run(run.run_id) is None


def test_closing_a_run_closes_its_rows_once(store):
    older, head = put(store, row(time=1), row(time=2, deadline=5))
    assert store.close_run(head.run_id, "failed", error="broke", at=at(3)) is True
    assert store.close_run(head.run_id, "Completed") is False
    assert store.close_run(uuid4(), "Completed") is False
    assert store.get_run(head.run_id) == run_of(
        head, status="Failed", error="broke", closed_at=at(3)
    )
    assert store.list_by_run(head.run_id) == [closed(head, at(3))]
    assert store.list() == [older]
    assert store.add([head]) == 0
    assert store.expire(at(9), 9) == store.list_stranded(9) == []


def test_closing_ends_stranding(store):
    [record] = put(store, row(deadline=1))
    store.expire(at(1), 1)
    store.close_run(record.run_id, "Canceled")
    assert store.list_stranded(9) == []
    assert store.list_by_run(record.run_id) == [closed(record, at(1))]


def test_the_rows_of_a_run_are_written_together(store):
    good = row("a", run=1)
    store.add_runs([run_of(good)])
    with pytest.raises(UnknownRunError):
        store.add([good, row("b", run=1, session_id="other")])
    assert store.list_by_run(good.run_id) == []


def test_erasing_a_head_brings_back_the_older_row(store, root):
    older, head = put(store, row(time=1), row(time=2, deadline=9))
    assert root.for_tenant("other").erase_run(head.run_id) == 0
    assert [store.erase_run(head.run_id), store.erase_run(head.run_id)] == [1, 0]
    assert store.list() == [older]
    assert store.get_run(head.run_id) is None


def test_erasure_leaves_no_trace_even_of_an_expiry(store, root):
    secret = {"session_id": "secret-s", "workflow_name": "secret-w", "port_id": "secret-p"}
    put(store, row("secret-q", deadline=1, **secret), row("secret-r", **secret))
    [kept] = put(store, row(session_id="secret"[:3]))
    put(store, row(tenant_id="secret-t", deadline=1))
    assert len(store.expire(at(1), 9)) == 2
    assert Raw(root).holds("secret")
    assert store.erase_session("secret-s") == 2
    assert root.for_tenant("secret-t").erase_tenant() == 1
    assert not Raw(root).holds("secret")
    assert store.list() == [kept]


def test_large_erasures_finish(store):
    put(store, *(row(f"q{n}", session_id=f"s{n % 2}") for n in range(440)))
    assert store.erase_session("s0") == 220
    assert store.erase_tenant() == 220


def test_purge_takes_the_oldest_closed_runs_of_all_tenants(root):
    records = put(root, *(row(tenant_id=f"t{n}", run=n) for n in range(6)))
    put(root, row("waiting"), row("stranded", deadline=0))
    root.expire(at(0), 9)
    for n, record in enumerate(records):
        root.for_tenant(record.tenant_id).close_run(record.run_id, "Completed", at=at(n))

    def left():
        return [n for n in range(6) if root.for_tenant(f"t{n}").get_run(UUID(int=n))]

    assert (root.purge(at(9), 0), root.purge(at(9), 2), left()) == (0, 2, [2, 3, 4, 5])
    assert (root.purge(at(4), 99), left()) == (3, [5])
    assert root.purge(at(10**9), 99) == 1
    assert len(root.list_stranded(9)) == root.for_tenant("acme").count() == 1


def test_values_that_sql_cannot_hold(store):
    records = put(store, row("a\0b", session_id="\0", event_sequence=2**64 - 1, expires_at=FOREVER))
    assert store.list() == records


@on_backends("redis7", "redis8")
def test_a_run_holds_2000_rows_and_no_more(store):
    put(store, *(row(f"q{n}", run=1, deadline=n) for n in range(2000)))
    with pytest.raises(InvalidInputError, match="2,000 rows"):
        store.add([row("q0", run=1), row("more", run=1)])
    assert len(store.list_by_run(UUID(int=1))) == 2000
    assert len(store.expire(at(999), 5000)) == 1000
    assert store.close_run(UUID(int=1), "Completed", at=at(0))
    assert store.purge(at(0), 1) == 1
