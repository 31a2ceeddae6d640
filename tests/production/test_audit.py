"""stats, check and repair."""

from datetime import timedelta

import pytest

from tests.conftest import inbox_of, on_backends, open_store, sync_only
from tests.support.inspection import Raw
from tests.support.population import populate, snapshot
from tests.support.samples import at, publish, put, row, worker_of
from tests.support.servers import Server


def test_stats(root):
    assert not any(vars(root.stats()).values())
    populate(root)
    stats = root.stats()
    assert stats.oldest_overdue_age > timedelta(days=365)
    assert stats.model_dump(exclude={"oldest_overdue_age"}) == {
        "open": 12, "answered": 7, "overdue": 1, "stranded": 1,
        "queued_deliveries": 4, "failed_deliveries": 1,
    }  # fmt: skip


INDEXES = ["list", "expiry", "stranded", "closed", "sessions", "requests", "tenants", "format"]


@on_backends("acl", "cluster")
@sync_only
@pytest.mark.parametrize("kind", [*INDEXES, "queued", "failed", "answer", "ready"])
def test_a_deleted_index_is_found_and_rebuilt(root, kind):
    populate(root)
    raw, before = Raw(root), snapshot(root)
    lost = raw.keys(kind)
    for key in lost:
        raw.send("DEL", key)
    assert not root.check().ok
    assert raw.keys(kind) == []
    assert root.repair().ok
    assert (raw.keys(kind), snapshot(root)) == (lost, before)


@on_backends("newest", "memory")
@pytest.mark.parametrize("kind", ["list", "expiry", "stranded", "closed", "sessions", "failed"])
def test_a_stray_member_is_found_and_removed(root, kind):
    populate(root)
    raw, before = Raw(root), snapshot(root)
    raw.send("ZADD", raw.keys(kind)[0], 0, "stray")
    assert [problem.repaired for problem in root.check().problems] == [False]
    assert [problem.repaired for problem in root.repair().problems] == [True]
    assert snapshot(root) == before


@on_backends("newest")
def test_runs_are_rebuilt_from_their_rows_beside_a_worker(root, store, server, namespace):
    records = put(store, *(row(f"q{n}", run=1, time=n) for n in range(150)))
    raw = Raw(root)
    for key in raw.keys("run", "requests", "sessions", "list"):
        raw.send("DEL", key)
    with open_store(server.url, namespace=namespace) as other:
        assert root.repair(progress=lambda _: worker_of(inbox_of(other)).run_once()).ok
    assert store.list(take=200) == records
    assert store.get_run(records[0].run_id).status == "AwaitingInput"


def test_rows_deleted_by_hand_block_nothing(root, store):
    records = put(store, *(row(f"q{n}", time=n, deadline=n) for n in range(9)))
    raw = Raw(root)
    for key in raw.keys("row")[:4]:
        raw.send("DEL", key)
    assert store.list(take=3) == records[4:7]
    assert [found.request_id for found in inbox_of(store).list(take=2)] == ["q4", "q5"]
    assert {record.request_id for record in store.expire(at(99), 2)} == {"q4", "q5"}
    assert not root.check().ok
    assert root.repair().ok
    assert store.list() == records[6:]


@on_backends("newest")
@sync_only
def test_what_repair_cannot_bring_back_is_reported_and_kept(root, store, inbox):
    publish(inbox, "a", "b")
    raw = Raw(root)
    raw.send("DEL", raw.keys("event")[0])
    raw.send("HSET", raw.keys("row")[1], "row", "broken")
    report = root.repair()
    assert not report.ok
    assert {p.description.split(":")[0] for p in report.problems if not p.repaired} == {
        "a row is damaged", "a row's request event is lost",
    }  # fmt: skip
    assert store.erase_tenant() == 1


def test_check_reports_the_servers_settings():
    with Server() as server, open_store(server.url) as store:
        assert "appendonly is off" in store.check().warnings[0]
        server.admin.config_set("appendonly", "yes", "maxmemory-policy", "allkeys-lfu")
        evicts, syncs = store.check().warnings
        assert "allkeys-lfu" in evicts
        assert "everysec" in syncs
        server.admin.config_set("appendfsync", "always", "maxmemory-policy", "noeviction")
        assert store.check().warnings == []
