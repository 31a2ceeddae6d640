"""The single calls that are timed."""

import random
from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle, islice
from uuid import uuid4

from benchmarks.shapes import RARE_WORKFLOW, START, WORKFLOWS

ALL_DUE = START + timedelta(days=3650)
TURNS, READS = 24, 64  # many short turns, so that a change in the machine's speed meets all sides


@dataclass(frozen=True)
class Work:
    name: str
    method: str
    arguments: object  # from a Supply to the tenant, the positional and the keyword arguments
    required: float | None = None
    calls: int = READS  # in one turn

    @property
    def is_read(self):
        return self.method in ("list", "count", "list_by_run")


class Supply:
    """The arguments for one copy of the data. Each copy gets the same ones."""

    def __init__(self, stored, new):
        self.stored = cycle(random.Random(1).sample(stored, min(len(stored), 20_000)))
        self.new, self.size, self.now = iter(new), len(stored), ALL_DUE

    def query(self, **query):
        return next(self.stored).tenant_id, (), query

    def behind(self):
        row = next(self.stored)
        return row.tenant_id, (), {"after": row.cursor}

    def of_run(self):
        row = next(self.stored)
        return row.tenant_id, (row.run_id,), {}

    def rows(self, count):
        return "any", (list(islice(self.new, count)),), {}

    def expiry(self, limit=100):
        self.now += timedelta(milliseconds=1)
        return "any", (self.now, limit), {}

    def mark(self):
        row = next(self.stored)
        return row.tenant_id, (row.session_id, row.request_id, uuid4(), START), {}


def caller(store, work, supply):
    def call():
        tenant, arguments, keywords = work.arguments(supply)
        getattr(store.for_tenant(tenant), work.method)(*arguments, **keywords)

    return call


def _page(name, required=2.3, calls=READS, **query):
    return Work(name, "list", lambda supply: supply.query(**query), required, calls)


WORKS = [
    _page("first page of 50"),
    _page("first page, answered", state="Answered"),
    _page("first page, all, one workflow", state="All", workflow_name=WORKFLOWS[0]),
    _page("first page, rare workflow", workflow_name=RARE_WORKFLOW),
    _page("page of 200", None, 20, take=200),
    Work("page behind a cursor", "list", Supply.behind),
    Work("page half way down", "list", lambda s: s.query(skip=s.size // 2, state="All"), 100, 1),
    Work("count", "count", Supply.query, 100, 1),
    Work("list_by_run", "list_by_run", Supply.of_run, 1.3),
    Work("add 1 row", "add", lambda supply: supply.rows(1), 1.3, 33),
    Work("add 100 rows", "add", lambda supply: supply.rows(100), 1.2, 3),
    Work("mark_answered", "mark_answered", Supply.mark, 1.3, 33),
    Work("expire 100, all due", "expire", Supply.expiry, 1.2, 3),
]
NEW_ROWS = TURNS * 450  # what the adds of one interface use up, warm-up included
