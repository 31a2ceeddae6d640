"""Bad input is named, comes back at once, and writes nothing."""

import pickle
from datetime import datetime, timedelta, timezone
from uuid import uuid4

import pytest
from pydantic import ValidationError

import redis_store
from redis_store import (
    AsyncRedisRequestStore,
    AsyncWorkflowRequestStore,
    InvalidInputError,
    RedisRequestStore,
    StoreError,
    TenantRequiredError,
    WorkflowRequestStore,
    tenant_scope,
)
from tests.support.samples import at, closed, put, row, run_of

NAIVE = datetime(2030, 1, 1)  # noqa: DTZ001


@pytest.fixture
def backend():
    return "memory"


@pytest.mark.parametrize(
    "fault",
    [
        {"request_id": " \t"},
        {"session_id": ""},
        {"workflow_name": "é" * 257},
        {"port_id": "x" * 513},
        {"tenant_id": "\ud800"},
        {"port_id": "\ud800"},
        {"event_sequence": -1},
        {"event_sequence": 2**64},
        {"requested_at": NAIVE},
        {"run_id": "nonsense"},
    ],
    ids=ascii,
)
def test_a_bad_field_is_refused_by_the_model_and_by_add(store, fault):
    [field] = fault
    with pytest.raises(ValidationError, match=field):
        row(**fault)
    good = row()
    store.add_runs([run_of(good)])
    with pytest.raises(InvalidInputError, match=rf"records\[1\].{field}"):
        store.add([good, good.model_copy(update=fault)])
    assert store.list() == []


def test_a_copy_that_skipped_validation_is_normalised(store):
    good = row()
    store.add_runs([run_of(good)])
    elsewhere = good.requested_at.astimezone(timezone(timedelta(hours=-3)))
    store.add([good.model_copy(update={"requested_at": elsewhere, "run_id": str(good.run_id)})])
    assert store.list()[0].model_dump_json() == good.model_dump_json()


@pytest.mark.parametrize(
    ("field", "call"),
    [
        ("status", lambda store: store.add([closed(row(), at(1))])),
        ("records", lambda store: store.add(row())),
        ("records", lambda store: store.add([{}])),
        ("2,000", lambda store: store.add(row(f"q{n}", run=1) for n in range(10**9))),
        ("closed_at", lambda store: store.add_runs([run_of(row(), closed_at=at(0))])),
        ("state", lambda store: store.list(state="open")),
        ("workflow", lambda store: store.list(workflow="typo")),
        ("after", lambda store: store.list(after="not a cursor")),
        ("query", lambda store: store.count("pending")),
        ("run_id", lambda store: store.list_by_run(7)),
        ("answered_at", lambda store: store.mark_answered("s", "q", uuid4(), NAIVE)),
        ("session_id", lambda store: store.erase_session("")),
        ("limit", lambda store: store.expire(at(0), "5")),
        ("status", lambda store: store.close_run(uuid4(), "Running")),
        ("tenant_id", lambda store: store.for_tenant(None)),
    ],
)
def test_a_bad_argument_is_named(store, field, call):
    with pytest.raises(InvalidInputError, match=field):
        call(store)


def test_the_tenant_is_the_view_or_else_the_innermost_scope(root):
    a, b = put(root, row(tenant_id="a"), row(tenant_id="b"))
    with pytest.raises(TenantRequiredError):
        root.list()
    with tenant_scope("a"):
        with tenant_scope("b"):
            assert root.list() == [b]
            assert root.for_tenant("a").list() == [a]
        assert root.list() == [a]


def test_a_listed_record_is_an_ordinary_frozen_model(store):
    [record] = put(store, row())
    [found] = store.list(skip=0)
    assert type(found) is type(record)
    assert hash(found) == hash(record)
    assert pickle.loads(pickle.dumps(found)) == found.model_copy(deep=True) == record
    assert found.model_copy(update={"port_id": "p"}).port_id == "p"
    with pytest.raises(ValidationError, match="frozen"):
        found.port_id = "p"
    assert store.list(skip=10**30) == []


def test_the_public_names():
    public = {name for name, value in vars(redis_store).items() if callable(value)}
    assert public == set(redis_store.__all__)
    errors = [getattr(redis_store, name) for name in public if name.endswith("Error")]
    assert all(issubclass(error, StoreError) for error in errors)
    assert issubclass(RedisRequestStore, WorkflowRequestStore)
    assert issubclass(AsyncRedisRequestStore, AsyncWorkflowRequestStore)


@pytest.mark.parametrize("name", ["RedisRequestStore", "Inbox", "Worker"])
def test_sync_and_async_have_the_same_methods(name):
    def methods(kind):
        return {method.replace("aclose", "close") for method in dir(kind) if method[0] != "_"}

    assert methods(getattr(redis_store, name)) == methods(getattr(redis_store, f"Async{name}"))
