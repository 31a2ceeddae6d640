"""Random histories against the reference, with few ids and times so that they collide."""

from datetime import timedelta
from itertools import count, product
from uuid import UUID

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from redis_store import StoreError
from tests.conftest import inbox_of, open_store
from tests.model.reference import Question, Reference, logical
from tests.support.inspection import assert_sound_and_erasable
from tests.support.samples import at, changed, request, row, run_of, worker_of

TENANTS, WORKFLOWS = ["a*b", "a{b}"], ["w", "w:->"]
tenants, workflows = st.sampled_from(TENANTS), st.sampled_from(WORKFLOWS)
sessions = st.sampled_from(["s", "s:q"])
bare_ids, asked_ids = st.sampled_from(["q", "q\0", "é"]), st.sampled_from(["p", "😀"])
# Far enough ahead that only `expire`, and never the clock, reaches a deadline.
times = st.integers(0, 3).map(lambda n: at(10**10) + timedelta(microseconds=n))
deadlines = st.none() | times
picks = st.integers(0, 50)
SERVER_TIME = at(-(10**9))


def comparable(model):
    """The reference cannot know what the server's clock said when it closed something."""
    by_clock = model is not None and model.closed_at and model.closed_at < at(10**10)
    return changed(model, closed_at=SERVER_TIME) if by_clock else model


def outcome(call, *arguments, **keywords):
    try:
        return call(*arguments, **keywords)
    except StoreError as error:
        return type(error)


def pick(items, number):
    return list(items)[number % len(items)]


has_runs = precondition(lambda self: self.model.runs)


class Machine(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.root, self.model = store, Reference()
        self.run_ids = (UUID(int=(n * 7919) % 251 << 120 | n) for n in count())

    def store(self, tenant):
        return self.root.for_tenant(tenant)

    def teardown(self):
        with self.root:
            assert_sound_and_erasable(self.root)

    @initialize(tenant=tenants, session=sessions)
    def begin(self, tenant, session):
        for _ in range(3):
            self.add_run(tenant, session)

    @rule(tenant=tenants, session=sessions)
    def add_run(self, tenant, session):
        run = run_of(row(tenant_id=tenant, session_id=session, run_id=next(self.run_ids)))
        assert self.root.add_runs([run]) == self.model.add_run(run)

    @has_runs
    @rule(
        rows=st.lists(
            st.tuples(picks, bare_ids, times, deadlines, workflows, st.booleans()), max_size=4
        )
    )
    def add(self, rows):
        answered = {question.response_run for question in self.model.questions.values()}
        for number, name, time, deadline, workflow, is_marked in rows:
            run = pick(self.model.runs.values(), number)
            if run.run_id not in answered:
                record = row(
                    name, tenant_id=run.tenant_id, run_id=run.run_id, session_id=run.session_id,
                    requested_at=time, expires_at=deadline, workflow_name=workflow,
                    answered_at=time if is_marked else None,
                )  # fmt: skip
                assert outcome(self.root.add, [record]) == outcome(self.model.add, record)

    @rule(tenant=tenants, session=sessions, name=bare_ids, time=times)
    def mark(self, tenant, session, name, time):
        run = next(self.run_ids)
        marked = self.store(tenant).mark_answered(session, name, run, time)
        assert marked == self.model.mark((tenant, session, name), run, time)

    @rule(now=times, limit=st.integers(0, 4))
    def expire(self, now, limit):
        found, due = self.root.expire(now, limit), self.model.due(now)
        assert sorted(record.expires_at for record in found) == due[:limit]
        for record in found:
            key = record.tenant_id, record.run_id, record.request_id
            assert record == self.model.expire_row(key, now)

    @has_runs
    @rule(number=picks, time=times)
    def close_run(self, number, time):
        key = pick(self.model.runs, number)
        was_closed = self.store(key[0]).close_run(key[1], "Canceled", at=time)
        assert was_closed == self.model.close_run(key, "Canceled", time)

    @has_runs
    @rule(number=picks)
    def erase_run(self, number):
        key = pick(self.model.runs, number)
        assert self.store(key[0]).erase_run(key[1]) == self.model.erase_run(key, SERVER_TIME)

    @rule(tenant=tenants, session=sessions, erases=st.booleans())
    def cancel_or_erase_session(self, tenant, session, erases):
        model, store = self.model, self.store(tenant)
        keys = [k for k, run in model.runs.items() if (k[0], run.session_id) == (tenant, session)]
        model.queue = [request for request in model.queue if request[:2] != (tenant, session)]
        if erases:
            assert store.erase_session(session) == sum(
                model.erase_run(k, SERVER_TIME) for k in keys
            )
        else:
            cancelled = sum(model.close_run(key, "Canceled", SERVER_TIME) for key in keys)
            assert inbox_of(store).cancel(session) == cancelled

    @rule()
    def purge(self):
        keys = self.model.purgeable()
        assert self.root.purge(at(10**11), 999) == len(keys)
        for key in keys:
            self.model.erase_run(key, SERVER_TIME, keep_answer=True)

    @rule(
        tenant=tenants,
        session=sessions,
        name=asked_ids,
        deadline=deadlines,
        prompt=st.sampled_from("???!"),
    )
    def publish(self, tenant, session, name, deadline, prompt):
        model, store, run_id = self.model, self.store(tenant), next(self.run_ids)
        asked = [request(name, prompt=prompt, expires_at=deadline)]
        published = outcome(
            inbox_of(store).publish, asked, session_id=session, workflow_name="w", run_id=run_id
        )
        if refusal := outcome(model.check_publish, (tenant, session, name), prompt):
            assert published is refusal
            return
        question = model.questions.setdefault((tenant, session, name), Question(prompt, deadline))
        [record] = store.list_by_run(run_id)
        assert (record.expires_at, record.last_response_run_id) == (
            question.deadline,
            question.response_run,
        )
        assert bool(record.closed_at) == (question.outcome == "expiry")
        model.add_run(run_of(record))
        model.add(record)
        if record.closed_at:
            model.expired.add((tenant, run_id, name))

    @precondition(lambda self: self.model.questions)
    @rule(number=picks, approved=st.booleans())
    def respond(self, number, approved):
        model = self.model
        key = pick(model.select(lambda record: logical(record) in model.questions), number)
        request, expected = logical(model.rows[key]), outcome(model.check_answer, key, approved)
        response = outcome(inbox_of(self.store(key[0])).respond, *key[1:], approved=approved)
        question = model.questions[request]
        if expected is True:
            question.outcome, question.approved, question.source = "answer", approved, key[1]
            self.start_run(request, response.response_run_id, response.responded_at)
            model.queue.append(request)
        assert getattr(response, "response_run_id", response) == (
            question.response_run if isinstance(expected, bool) else expected
        )

    def start_run(self, request, run_id, time):
        tenant, session, _ = request
        self.model.questions[request].response_run = run_id
        self.model.add_run(
            run_of(row(tenant_id=tenant, session_id=session, run_id=run_id, workflow_name="w"))
        )
        self.model.mark(request, run_id, time)

    @rule()
    def work(self):
        model, worker, heard = self.model, worker_of(inbox_of(self.root), retention=None), []
        worker.on_answer("w")(heard.append)
        worker.on_expired("w")(heard.append)
        worker.run_once()
        for key in model.stranded_runs():
            if all(record.answered_at for record in model.rows_of_run(key).values()):
                model.close_run(key, "Completed", SERVER_TIME)
            else:
                model.close_run(key, "Failed", SERVER_TIME, "WorkflowRequestExpired")

        def by_session(requests):
            return sorted(requests, key=lambda request: request[:2])

        assert by_session(map(logical, heard)) == by_session(model.queue)
        for item in heard:
            question = model.questions[logical(item)]
            question.is_handed = True
            if question.outcome == "answer":
                assert item.approved == question.approved
                self.start_run(logical(item), item.response_run_id, item.responded_at)
                model.close_run((item.tenant_id, item.response_run_id), "Completed", SERVER_TIME)
        model.queue = []

    @invariant()
    def listings_agree(self):
        for tenant, state, workflow in product(
            TENANTS, ["Pending", "Answered", "All"], [None, "w"]
        ):
            store, expected = self.store(tenant), self.model.listing(tenant, state, workflow)
            query = {"state": state, "workflow_name": workflow}
            assert (store.list(**query), store.count(**query)) == (expected, len(expected))
            if expected:
                assert store.list(after=expected[0].cursor, **query) == expected[1:]

    @invariant()
    def runs_agree(self):
        for (tenant, run_id), run in self.model.runs.items():
            rows = sorted(self.model.rows_of_run((tenant, run_id)).items())
            found = self.store(tenant).list_by_run(run_id)
            assert comparable(self.store(tenant).get_run(run_id)) == comparable(run)
            assert list(map(comparable, found)) == [comparable(record) for _, record in rows]
        stranded = {(record.tenant_id, record.run_id) for record in self.root.list_stranded(999)}
        assert stranded == set(self.model.stranded_runs())


@pytest.mark.parametrize(
    ("backend", "interface", "examples"),
    [
        ("redis8", "sync", 100),
        ("redis7", "async", 20),
        ("valkey", "sync", 20),
        ("acl", "sync", 20),
        ("cluster", "sync", 10),
        ("memory", "sync", 10),
    ],
)
def test_the_store_behaves_like_the_reference(backends, namespace, backend, interface, examples):
    url = backends.target(backend, namespace, interface)
    run_state_machine_as_test(
        lambda: Machine(open_store(url, interface, namespace=namespace)),
        settings=settings(max_examples=examples, stateful_step_count=40),
    )
