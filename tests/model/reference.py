"""The store and the inbox as plain Python, as simply as they can be said."""

from dataclasses import dataclass

from redis_store import (
    AlreadyAnsweredError,
    RequestConflictError,
    RequestExpiredError,
    RunNotWaitingError,
    UnknownRunError,
)
from tests.support.samples import changed, closed


def logical(row):
    return row.tenant_id, row.session_id, row.request_id


def order(row):
    return row.requested_at, row.run_id, row.request_id


@dataclass
class Question:
    prompt: str
    deadline: object
    outcome: str | None = None
    approved: bool | None = None  # None again once the answered run is erased
    source: object = None
    response_run: object = None
    is_handed: bool = False


class Reference:
    def __init__(self):
        self.runs = {}  # (tenant, run) to WorkflowRun
        self.rows = {}  # (tenant, run, request) to WorkflowRequestRecord
        self.expired = set()  # keys of rows
        self.questions = {}  # logical request to Question
        self.queue = []  # logical requests

    def select(self, condition):
        return {key: row for key, row in self.rows.items() if condition(row)}

    def rows_of_run(self, run):
        return {key: row for key, row in self.rows.items() if key[:2] == run}

    def open_rows(self, request):
        return self.select(lambda row: logical(row) == request and not row.closed_at)

    def listing(self, tenant, state, workflow):
        requests = {logical(row) for row in self.rows.values() if row.tenant_id == tenant}
        heads = [max(rows.values(), key=order) for r in requests if (rows := self.open_rows(r))]
        return [
            head
            for head in sorted(heads, key=order)
            if state in ("All", "Answered" if head.answered_at else "Pending")
            and workflow in (None, head.workflow_name)
        ]

    def stranded_runs(self):
        return [
            key
            for key, run in self.runs.items()
            if run.status == "AwaitingInput"
            and all(r.closed_at for r in self.rows_of_run(key).values())
        ]

    def add_run(self, run):
        return int(self.runs.setdefault((run.tenant_id, run.run_id), run) is run)

    def add(self, row):
        run = self.runs.get((row.tenant_id, row.run_id))
        if run is None or run.session_id != row.session_id:
            raise UnknownRunError
        if (row.tenant_id, row.run_id, row.request_id) in self.rows:
            return 0
        if run.closed_at:
            raise RunNotWaitingError
        self.rows[row.tenant_id, row.run_id, row.request_id] = row
        self.runs[row.tenant_id, row.run_id] = changed(run, status="AwaitingInput")
        return 1

    def mark(self, request, response_run, time):
        rows = self.open_rows(request)
        for key, row in rows.items():
            mark = {"answered_at": row.answered_at or time, "last_response_run_id": response_run}
            self.rows[key] = changed(row, **mark)
        return len(rows)

    def due(self, now):
        rows = self.select(lambda r: not r.closed_at and r.expires_at and r.expires_at <= now)
        return sorted(row.expires_at for row in rows.values())

    def expire_row(self, key, now):
        row = self.rows[key] = closed(self.rows[key], now)
        self.expired.add(key)
        question = self.questions.get(logical(row))
        if question and not question.outcome and not self.open_rows(logical(row)):
            question.outcome, question.source = "expiry", row.run_id
            self.queue.append(logical(row))
        return row

    def close_run(self, key, status, time, error=None):
        if key not in self.runs or self.runs[key].closed_at:
            return False
        self.runs[key] = changed(self.runs[key], status=status, closed_at=time, error=error)
        for row_key, row in self.rows_of_run(key).items():
            self.rows[row_key] = row if row.closed_at else closed(row, time)
        return True

    def erase_run(self, key, time, *, keep_answer=False):
        for row_key, row in self.rows_of_run(key).items():
            del self.rows[row_key]
            self.expired.discard(row_key)
            request, question = logical(row), self.questions.get(logical(row))
            if question and question.source == row.run_id:
                question.approved = question.approved if keep_answer else None
                if request in self.queue:
                    self.queue.remove(request)
                    self.close_run((key[0], question.response_run), "Canceled", time)
            if not self.select(lambda other, request=request: logical(other) == request):
                self.questions.pop(request, None)
        return int(self.runs.pop(key, None) is not None)

    def purgeable(self):
        answers = [r for r in self.queue if self.questions[r].outcome == "answer"]
        held = {(request[0], self.questions[request].source) for request in answers}
        return [key for key, run in self.runs.items() if run.closed_at and key not in held]

    def check_publish(self, request, prompt):
        question = self.questions.get(request)
        if question and (
            question.prompt != prompt or (question.is_handed and question.outcome == "answer")
        ):
            raise RequestConflictError

    def check_answer(self, key, approved):
        """Whether the answer is new."""
        row = self.rows[key]
        question = self.questions[logical(row)]
        if question.outcome == "answer":
            if question.approved != approved:
                raise AlreadyAnsweredError
            return False
        if row.closed_at and key not in self.expired:
            raise RunNotWaitingError
        if question.outcome or any(logical(self.rows[k]) == logical(row) for k in self.expired):
            raise RequestExpiredError
        return True
