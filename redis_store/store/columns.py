"""Some fields of some rows, as SORT_RO and the reading scripts reply with them."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from redis_store.formats import decisions, rows
from redis_store.formats.keys import Tenant
from redis_store.formats.rows import CLOSED, DECISION, EVENT, LARGE_ANSWER, LARGE_EVENT, MARK, ROW
from redis_store.models import WorkflowRequestRecord
from redis_store.positions import from_score, from_stamp, row_id
from redis_store.transport.client import Client
from redis_store.transport.requests import Request

T = TypeVar("T")
Columns = tuple[bytes, ...]

RECORDS_OF_RUN: Columns = (ROW, MARK, CLOSED)
_LARGE_PER_STEP = 4  # rows, each of up to 2 MiB


class Page:
    """The values come row by row. `time` is TIME's reply, if the events are among them."""

    __slots__ = ("_columns", "_is_ordered", "_time", "_values", "limit")

    def __init__(
        self, columns: Columns, values: list[Any], time: list[bytes], *, is_ordered: bool = True
    ) -> None:
        self._columns, self._values, self._time = columns, values, time
        self._is_ordered = is_ordered
        self.limit: int | None = None

    @property
    def size(self) -> int:
        return len(self._values) // len(self._columns)

    @property
    def read_at(self) -> datetime:
        seconds, micros = self._time
        return from_score(int(seconds) * 10**6 + int(micros))

    def column(self, name: bytes) -> list[Any]:
        """Empty for one that was not read."""
        columns = self._columns
        return self._values[columns.index(name) :: len(columns)] if name in columns else []

    def rows(self) -> list[list[Any]]:
        values, width = self._values, len(self._columns)
        return [values[start : start + width] for start in range(0, len(values), width)]

    def in_order(self, items: list[T], key: Callable[[T], Any], reverse: bool = False) -> list[T]:
        """The page, from what was made of each row. Several listings come one after the other."""
        if not self._is_ordered:
            items.sort(key=key, reverse=reverse)
        return items[: self.limit]

    def is_whole(self) -> bool:
        """Whether every row exists, and has no part that is stored apart for its size."""
        if not all(self.column(ROW)):
            return False
        if EVENT not in self._columns:
            return True
        decided = self.column(DECISION)
        is_decided = all(decided) and not any(map(decisions.lacks_answer, decided))
        return is_decided and b"" not in self.column(EVENT)

    async def complete(self, client: Client, tenant: Tenant) -> None:
        """Fetches the large parts, a few at a time, and drops the rows that are gone."""
        found = [dict(zip(self._columns, row, strict=True)) for row in self.rows()]
        found = [row for row in found if row[ROW] and row.get(DECISION, True)]
        large = [row for row in found if row.get(EVENT) == b"" or _lacks_answer(row)]
        for start in range(0, len(large), _LARGE_PER_STEP):
            step = large[start : start + _LARGE_PER_STEP]
            replies = await client.send_all([_read_large_parts(tenant, row[ROW]) for row in step])
            for row, (event, decision, answer) in zip(step, replies, strict=True):
                if row[EVENT] == b"":
                    row[EVENT], row[ROW] = event, event and row[ROW]
                if _lacks_answer(row):
                    row[DECISION] = decisions.with_answer(decision, answer) if answer else decision
        whole = (row for row in found if row[ROW] and row.get(DECISION, True))
        self._values = [value for row in whole for value in row.values()]


def _lacks_answer(row: dict[bytes, Any]) -> bool:
    return DECISION in row and decisions.lacks_answer(row[DECISION])


def _read_large_parts(tenant: Tenant, body: bytes) -> Request:
    row = rows.parse_one(body)
    key = tenant.key("row", row_id=row_id(row.requested_at, row.run_id, row.request_id))
    return Request.of_command(tenant.partition, "HMGET", key, LARGE_EVENT, DECISION, LARGE_ANSWER)


def records_of_run(values: list[Any]) -> list[WorkflowRequestRecord]:
    """From RECORDS_OF_RUN, without the rows that were deleted by hand."""
    bodies, marks, closings = values[0::3], values[1::3], values[2::3]
    if not all(bodies):
        kept = (row for row in Page(RECORDS_OF_RUN, values, []).rows() if row[0])
        return records_of_run([value for row in kept for value in row])
    return rows.decode(bodies, marks, [stamp and from_stamp(stamp) for stamp in closings])
