"""The values that scripts read. Lua reaches each layout as `records.<Name>`.

Most live in their session's hash. Redis stores a hash compactly while every value is within 64
bytes, so what is long or rarely used has a field of its own.
"""

from typing import Annotated, NamedTuple

from redis_store import positions
from redis_store.formats.codes import Ending, Form, Kind, Progress, Status
from redis_store.formats.keys import TENANT_WIDTH
from redis_store.formats.layouts import Layout, Template

Time = Annotated[bytes, len(positions.NEVER)]  # a stamp; NEVER stands for none
RunId = Annotated[bytes, 16]
TenantId = Annotated[bytes, TENANT_WIDTH]
Score = str  # Unix microseconds, as sorted sets take them

_SESSION = "tenant session_id"
_REQUEST = f"{_SESSION} request_id"


class Run(NamedTuple):
    """`stamp` is when it closed or, until then, when its first row did.

    While it waits with just one row, `open` and `stamp` are stale: read them from that row. So
    expiry need not find the run. `origin` is the request whose answer started it.
    """

    status: Annotated[Status, 1]
    rows: Annotated[int, 2]
    open: Annotated[int, 2]
    stamp: Time
    workflow: str
    origin: str


class Row(NamedTuple):
    """What leads to a row's hash and to its index entries. It sorts as rows do.

    `ordinal` is its number in its run, and names it where no user's text may stay.
    `generation` counts how often its id had been cancelled and asked anew.
    """

    requested: Time
    run_id: RunId
    deadline: Time
    is_published: bool
    ordinal: str
    generation: str
    workflow: str


class NthRow(NamedTuple):
    """With its run's id, it makes the row's."""

    requested: Time
    request_id: str


class Question(NamedTuple):
    """A published request. It is overdue once any of its rows has expired."""

    form: Annotated[Form, 1]
    digest: Annotated[bytes, 16]
    deadline: Time
    deliver: bool
    has_reminders: bool
    is_overdue: bool


class Routing(NamedTuple):
    """Who may answer. Each excluded name stands between two ENDs."""

    owner: str
    excluded: bytes


class Outcome(NamedTuple):
    """`source` is the run through which it came. `mark` is empty unless it was answered.

    `has_answer` turns false when the answer is erased.
    """

    ending: Annotated[Ending, 1]
    progress: Annotated[Progress, 1]
    has_answer: bool
    source: RunId
    at: Time
    mark: bytes


class Decision(NamedTuple):
    """The field of the row through which an outcome came: all that the history shows of it.

    Up to the answer it is MessagePack: see decisions.py. The answer is empty if it is large.
    """

    ending: Annotated[Ending, 1]
    progress: Annotated[Progress, 1]
    at: Annotated[bytes, 15]  # a PackedTime
    run_header: Annotated[bytes, 3]
    run_id: RunId
    answer: bytes


class Mark(NamedTuple):
    """The `mark` field of a row, which is MessagePack: see rows.py."""

    run_header: Annotated[bytes, 3]
    run_id: RunId
    answered_at: bytes


class Delivery(NamedTuple):
    """A request has one at a time: its next reminder, or its outcome.

    `number` is its place in the session's queue, or which reminder it is. It is suspect once a
    worker has died with it. `holds_run` says that a purge has passed over its source run.
    `parked` names the expiry handler that it waits for.
    """

    kind: Annotated[Kind, 1]
    number: Annotated[int, 5]
    attempts: Annotated[int, 4]
    is_handed: bool
    is_failed: bool
    is_suspect: bool
    holds_run: bool
    due: Score
    workflow: str
    parked: str


class Failure(NamedTuple):
    failed_at: Time
    error: bytes


class Queue(NamedTuple):
    """A session's deliveries. `only` is the request of a lone one; more go in a sorted set."""

    last_number: Annotated[int, 5]
    only: str


class Lease(NamedTuple):
    """`scope` is empty for the session's lease, and the request for a reminder's.

    `backoff` is empty in a last attempt, and `request_id` once the delivery has ended.
    """

    token: Annotated[bytes, 8]
    backoff: str
    request_id: str
    run_id: bytes


class Stamp(NamedTuple):
    seconds: Annotated[int, positions.SECONDS_WIDTH]  # since year 1
    micros: Annotated[int, positions.MICROS_WIDTH]


class PackedTime(NamedTuple):
    """MessagePack's 96-bit timestamp."""

    nanos: Annotated[int, 4]
    seconds: Annotated[int, 8]


class RowBody(NamedTuple):
    """The `row` field of a published row, whose times the server fills in: see rows.py.

    It is only ever encoded, since its times have no fixed width.
    """

    requested_at: bytes
    expires_at: bytes
    tail: bytes


# The members of indexes.


class RowId(NamedTuple):
    requested: Time
    run_id: RunId
    request_id: str


class Due(NamedTuple):
    """In the expiry set. It holds all that is needed to close a row that stands alone."""

    deadline: Time
    tenant: TenantId
    is_published: bool
    ordinal: str
    workflow: str
    row_id: bytes


class DatedRun(NamedTuple):
    stamp: Time
    tenant: TenantId
    run_id: RunId


class RunName(NamedTuple):
    tenant: TenantId
    run_id: RunId


class RowName(NamedTuple):
    tenant: TenantId
    run_id: RunId
    ordinal: str


class RequestName(NamedTuple):
    tenant: TenantId
    session_id: str
    request_id: str


class LeaseName(NamedTuple):
    tenant: TenantId
    session_id: str
    scope: str


class QueueEntry(NamedTuple):
    """`passable` is the handler of an expiry that nobody has taken yet, and else empty."""

    passable: str
    number: Annotated[int, 5]
    request_id: str


class ParkedEntry(NamedTuple):
    parked: str
    tenant: TenantId
    session_id: str
    request_id: str


class FailedEntry(NamedTuple):
    failed_at: Time
    session_id: str
    request_id: str


class WorkerEntry(NamedTuple):
    handler: str
    worker: str


class FeedEntry(NamedTuple):
    change: Annotated[bytes, 1]
    run_id: RunId
    ordinal: str


RUN = Layout(Run, field="run:{run_id}", context=f"{_SESSION} run_id")
# Holds codes.SEVERAL once the request has several rows. Then each has a SIBLING field.
ONLY_ROW = Layout(Row, field="row:{request_id}", context=_REQUEST)
SIBLING = Layout(Row, field="sibling:{run_id}{request_id}", context=_REQUEST)
NTH_ROW = Layout(NthRow, field="nth:{run_id}{ordinal}")
QUESTION = Layout(Question, field="question:{request_id}", context=_REQUEST)
ROUTING = Layout(Routing, field="routing:{request_id}")
OUTCOME = Layout(Outcome, field="outcome:{request_id}", context=_REQUEST)
# A row of a past generation that is in the history. A scan for outcomes finds these too.
EARLIER = Layout(RowId, field="outcome:|{run_id}{request_id}", context=_SESSION)
DELIVERY = Layout(Delivery, field="delivery:{request_id}", context=_REQUEST)
FAILURE = Layout(Failure, field="failure:{request_id}", context=_REQUEST)
QUEUE = Layout(Queue, field="queue", context=_SESSION)
LEASE = Layout(Lease, field="lease:{scope}", context=f"{_SESSION} scope")
DECISION = Layout(Decision, prefix=b"\x95")  # an array of 5
MARK = Layout(Mark, prefix=b"\x93")  # an array of 3
ROW_BODY = Layout(RowBody, prefix=b"\x9b")  # an array of 11
PACKED_TIME = Layout(PackedTime, prefix=b"\xc7\x0c\xff")
STAMP = Layout(Stamp)
ROW_ID = Layout(RowId)
DUE = Layout(Due)
DATED_RUN = Layout(DatedRun)
RUN_NAME = Layout(RunName)
ROW_NAME = Layout(RowName)
REQUEST_NAME = Layout(RequestName)
LEASE_NAME = Layout(LeaseName)
QUEUE_ENTRY = Layout(QueueEntry, context=_SESSION)
PARKED_ENTRY = Layout(ParkedEntry)
FAILED_ENTRY = Layout(FailedEntry, context="tenant")
WORKER_ENTRY = Layout(WorkerEntry)
FEED_ENTRY = Layout(FeedEntry, context="tenant")

# Fields of a session's hash that hold one plain value.
RUN_ERROR = Template("error:{run_id}")
GENERATION = Template("generation:{request_id}")
ANSWER = Template("answer:{request_id}")  # one that has outlived the row through which it came
REMINDERS = Template("reminders:{request_id}")  # their scores, with spaces between
CHECKPOINT = Template("checkpoint")
