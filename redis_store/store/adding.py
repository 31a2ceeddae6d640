"""Adding runs and rows: everything is checked first, then written in bounded steps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from uuid import UUID

from pydantic import ValidationError

from redis_store import fields
from redis_store.errors import InvalidInputError, RunNotWaitingError, StoreError, UnknownRunError
from redis_store.models import WorkflowRequestRecord, WorkflowRequestStatus, WorkflowRun
from redis_store.positions import to_stamp
from redis_store.storage import rows, runs
from redis_store.storage.keys import Partition
from redis_store.storage.scripts import RefusedError
from redis_store.store.backend import Backend
from redis_store.transport.wires import Argument

_STEP = 100
_Row = tuple[WorkflowRequestRecord, bytes]


async def add_runs(backend: Backend, given: Iterable[WorkflowRun]) -> int:
    checked = [_checked_run(index, run) for index, run in enumerate(fields.items("runs", given))]
    keyspace, link = await backend.open(), backend.link
    by_partition: defaultdict[Partition, list[tuple[Argument, ...]]] = defaultdict(list)
    for run in checked:
        tenant = keyspace.tenant(run.tenant_id)
        by_partition[tenant.partition].append(
            (
                *(tenant.id, tenant.name, run.run_id.bytes, run.session_id, run.workflow_name),
                *(runs.STATUS_CODES[run.status], run.error or ""),
                to_stamp(run.closed_at) if run.closed_at else "",
            )
        )
    added = 0
    for partition, encoded in by_partition.items():
        for start in range(0, len(encoded), _STEP):
            arguments = [value for run in encoded[start : start + _STEP] for value in run]
            added += int(await link.call(link.script("add_runs", partition, *arguments)))
    return added


def _checked_run(index: int, run: WorkflowRun) -> WorkflowRun:
    run = fields.revalidated(f"runs[{index}]", WorkflowRun, run)
    if run.closed_at and not run.status.is_closed:
        raise InvalidInputError(f"runs[{index}].closed_at: a run that is {run.status} has none")
    return run


async def add(backend: Backend, records: Iterable[WorkflowRequestRecord]) -> int:
    by_run = _group_by_run(records)
    keyspace, link = await backend.open(), backend.link
    by_partition: defaultdict[Partition, list[dict[str, _Row]]] = defaultdict(list)
    for (tenant_id, _), run in by_run.items():
        by_partition[keyspace.tenant(tenant_id).partition].append(run)

    added = 0
    for partition, grouped in by_partition.items():
        for step in _steps(grouped):
            arguments: list[Argument] = []
            for record, row in step:
                tenant = keyspace.tenant(record.tenant_id)
                arguments += (
                    tenant.id,
                    record.session_id,
                    record.request_id,
                    rows.entry(record),
                    row,
                )
            try:
                added += int(await link.call(link.script("add", partition, *arguments)))
            except RefusedError as refusal:
                raise _explain(refusal.reason, step[int(refusal.detail)][0]) from None
    return added


def _group_by_run(
    records: Iterable[WorkflowRequestRecord],
) -> dict[tuple[str, int], dict[str, _Row]]:
    """The first of several records for one row wins, as it would over several calls."""
    by_run: dict[tuple[str, int], dict[str, _Row]] = {}
    for index, record in enumerate(fields.items("records", records)):
        if not isinstance(record, WorkflowRequestRecord):
            raise InvalidInputError(f"records[{index}]: must be a WorkflowRequestRecord")
        try:
            record, row = rows.encode(record)
        except ValidationError as error:
            raise InvalidInputError(fields.explain(error, f"records[{index}]")) from None
        if record.status != WorkflowRequestStatus.Open or record.closed_at:
            raise InvalidInputError(f"records[{index}].status: must be Open, without closed_at")
        run = by_run.setdefault((record.tenant_id, record.run_id.int), {})
        run.setdefault(record.request_id, (record, row))
        if len(run) > fields.MAX_ROWS_PER_RUN:
            raise too_many_rows("records", record.run_id)
    return by_run


def _steps(grouped: list[dict[str, _Row]]) -> Iterator[list[_Row]]:
    """Whole runs, so that the rows of one run are written together."""
    step: list[_Row] = []
    for run in grouped:
        if step and len(step) + len(run) > _STEP:
            yield step
            step = []
        step += run.values()
    yield step


def too_many_rows(field: str, run_id: UUID) -> InvalidInputError:
    return InvalidInputError(
        f"{field}: run {run_id} would have more than {fields.MAX_ROWS_PER_RUN:,} rows"
    )


def _explain(reason: str, record: WorkflowRequestRecord) -> StoreError:
    if reason == "unknown_run":
        return UnknownRunError(
            f"there is no run {record.run_id} in session {record.session_id!r} of this tenant"
        )
    if reason == "run_closed":
        return RunNotWaitingError(f"run {record.run_id} is closed and takes no new rows")
    return too_many_rows("records", record.run_id)
