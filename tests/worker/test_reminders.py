"""Reminders of requests that are still unanswered."""

import io
import threading
from datetime import timedelta
from uuid import uuid4

import pytest

from redis_store import InvalidInputError, LeaseLostError, Reminder
from tests.conftest import inbox_of, on_backends, on_one_server
from tests.support.inspection import Raw
from tests.support.samples import (
    HOUR,
    NOW,
    answer,
    at,
    publish,
    recording_worker,
    request,
    running,
    worker_of,
)
from tests.support.servers import eventually


def reminding_worker(inbox, fails=lambda reminder: False, **options):
    """A worker, and the reminders that it has had."""
    worker, heard = worker_of(inbox, backoff=NOW, **options), []

    @worker.on_reminder("flow")
    def remind(reminder):
        heard.append(reminder)
        if fails(reminder):
            raise RuntimeError("no mail today")

    return worker, heard


def numbers(heard):
    return [reminder.number for reminder in heard]


@on_backends("newest", "memory", "acl", "cluster-redis8")
def test_each_request_has_its_due_reminders_in_order(inbox, root):
    publish(inbox, request("a", prompt="?", group="hr"), "b", remind_after=[NOW, NOW, HOUR])
    publish(inbox, "other workflow", workflow_name="other", remind_after=[NOW])
    publish(inbox, "none")
    moved = inbox.assign("s", "a", assignee="bob")
    worker, heard = reminding_worker(inbox_of(root))
    assert [worker.run_once(), worker.run_once()] == [4, 0]
    assert [reminder for reminder in heard if reminder.request.request_id == "a"] == [
        Reminder(request=moved, number=number, due_at=moved.requested_at) for number in (0, 1)
    ]


@on_one_server
def test_a_running_worker_wakes_for_a_reminder_and_not_before(inbox, server):
    delay, times = timedelta(milliseconds=150), []
    worker = worker_of(inbox, poll_interval=HOUR, lease=HOUR)
    worker.on_reminder("flow")(lambda _: times.append(server.admin.time()))
    with running(worker):
        pending = publish(inbox, remind_after=[delay, NOW])
        eventually(lambda: len(times) == 2)
    assert times[1][0] + times[1][1] / 1e6 >= (pending.requested_at + delay).timestamp()


@on_one_server
def test_reminders_count_from_the_first_publication(inbox):
    first = publish(inbox, remind_after=[NOW, HOUR])
    publish(inbox, run_id=first.run_id, remind_after=[NOW, HOUR])
    head = publish(inbox, remind_after=[NOW, NOW])
    worker, heard = reminding_worker(inbox)
    worker.run_once()
    publish(inbox, remind_after=[NOW])
    worker.run_once()
    assert heard == [Reminder(request=head, number=0, due_at=first.requested_at)]


@on_one_server
def test_a_request_that_is_asked_anew_has_its_own_reminders(inbox):
    worker, heard = reminding_worker(inbox)
    for prompt in ("old", "new"):
        publish(inbox, request(prompt=prompt), remind_after=[NOW, HOUR])
        worker.run_once()
        inbox.withdraw("s", "q")
    assert [(r.request.prompt, r.number) for r in heard] == [("old", 0), ("new", 0)]


@on_one_server
@pytest.mark.parametrize("given", [[NOW] * 9, HOUR, [-HOUR], [5], "1h", None])
def test_wrong_times_are_refused(inbox, given):
    with pytest.raises(InvalidInputError, match="remind_after"):
        publish(inbox, remind_after=given)
    assert inbox.count() == 0


@on_one_server
def test_eight_reminders_and_one_that_never_comes(inbox):
    publish(inbox, remind_after=[*[NOW] * 7, timedelta.max])
    worker, heard = reminding_worker(inbox)
    worker.run_once()
    assert numbers(heard) == [*range(7)]
    assert inbox.store.export_tenant(io.StringIO()) == 1


ENDINGS = {
    "answer": lambda inbox, pending: answer(inbox, pending),
    "mark": lambda inbox, _: inbox.store.mark_answered("s", "q", uuid4(), at(0)),
    "expiry": lambda inbox, _: inbox.store.expire(at(0), 9),
    "withdraw": lambda inbox, _: inbox.withdraw("s", "q"),
    "cancel": lambda inbox, _: inbox.cancel("s"),
    "close": lambda inbox, pending: inbox.store.close_run(pending.run_id, "Completed"),
    "erase": lambda inbox, pending: inbox.store.erase_run(pending.run_id),
}


@on_one_server
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("stage", ["due", "in its handler", "failed"])
def test_a_reminder_goes_when_its_request_ends(inbox, root, ending, stage):
    pending = publish(inbox, expires_in=2 * HOUR, remind_after=[NOW, HOUR])

    def fails(_):
        if stage == "in its handler":
            ENDINGS[ending](inbox, pending)
        return True

    worker, heard = reminding_worker(inbox, fails, max_attempts=1)
    if stage != "due":
        worker.run_once()
    if stage != "in its handler":
        ENDINGS[ending](inbox, pending)
    worker.run_once()
    assert (len(heard), inbox.list_failed()) == (stage != "due", [])
    assert not Raw(root).holds("reminders:")
    assert recording_worker(inbox)[0].run_once() == (ending in ("answer", "expiry"))
    assert Raw(root).keys("ready", "turns", "leases") == []


@on_one_server
def test_nobody_is_reminded_of_what_is_overdue(inbox):
    publish(inbox, expires_in=NOW, remind_after=[NOW])
    assert reminding_worker(inbox)[0].run_once() == 0


@on_one_server
def test_a_slow_reminder_holds_up_no_answer(inbox):
    pending, has_begun, may_end = (
        publish(inbox, remind_after=[NOW]),
        *map(threading.Semaphore, (0, 0)),
    )
    worker, heard = recording_worker(inbox)

    @worker.on_reminder("flow")
    def remind(_):
        has_begun.release()
        may_end.acquire(timeout=60)

    with running(worker):
        assert has_begun.acquire(timeout=30)
        response = answer(inbox, pending)
        assert eventually(lambda: heard) == [response]
        may_end.release()


@on_one_server
def test_a_failing_reminder_is_tried_again_and_holds_up_no_answer(inbox):
    publish(inbox, remind_after=[NOW, HOUR])
    worker, heard = reminding_worker(inbox, lambda _: True, max_attempts=2)
    worker.run_once()
    [failed] = inbox.list_failed()
    assert (numbers(heard), failed.kind, failed.attempts) == ([0, 0], "reminder", 2)
    answer(inbox, publish(inbox, "sibling"))
    assert recording_worker(inbox)[0].run_once() == 1
    assert (inbox.retry("s", "q"), worker.run_once()) == (True, 2)
    assert (inbox.discard("s", "q"), worker.run_once(), inbox.list_failed()) == (True, 0, [])


@on_one_server
def test_a_failed_reminder_gives_way_to_the_next(inbox):
    publish(inbox, remind_after=[NOW, NOW])
    worker, heard = reminding_worker(inbox, lambda reminder: reminder.number == 0, max_attempts=1)
    worker.run_once()
    assert (numbers(heard), inbox.list_failed()) == ([0, 1], [])


@on_one_server
def test_a_reminder_whose_lease_lapses_comes_again(inbox, root):
    publish(inbox, remind_after=[NOW])
    raw, (successor, heard), errors = Raw(root), reminding_worker(inbox), []

    def stall(_):
        [leases] = raw.keys("leases")
        raw.send("ZADD", leases, 1, *raw.value(leases))
        successor.run_once()
        try:
            inbox.set_checkpoint("s", "too late")
        except LeaseLostError as error:
            errors.append(error)

    reminding_worker(inbox, stall)[0].run_once()
    assert (numbers(heard), len(errors)) == ([0], 1)


@on_one_server
def test_a_reminders_handler_can_escalate(inbox, root):
    publish(inbox, request(assignee="bob"), remind_after=[NOW, NOW])
    shared = inbox_of(root)
    worker, heard = reminding_worker(shared, lambda _: not shared.assign("s", "q", group="hr"))
    worker.run_once()
    assert [(r.request.assignee, r.request.group) for r in heard] == [("bob", None), (None, "hr")]


@on_one_server
def test_reminders_go_on_after_an_import(inbox, store):
    publish(inbox, "failed", remind_after=[NOW, HOUR])
    publish(inbox, "sent", remind_after=[NOW, HOUR])
    reminding_worker(inbox, lambda r: r.request.request_id == "failed", max_attempts=1)[
        0
    ].run_once()
    due, failed, out = publish(inbox, "due", remind_after=[NOW]), inbox.list_failed(), io.StringIO()
    store.export_tenant(out)
    store.erase_tenant()
    store.import_lines(out.getvalue().splitlines())
    worker, heard = reminding_worker(inbox)
    worker.run_once()
    assert heard == [Reminder(request=due, number=0, due_at=due.requested_at)]
    assert inbox.list_failed() == failed
