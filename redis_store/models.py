"""The public models."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from redis_store.fields import Moment, Name, Port, Text
from redis_store.positions import row_id, to_cursor


class _AnyCase(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        spelling = value.strip().lower() if isinstance(value, str) else None
        return next((member for member in cls if member.lower() == spelling), None)


class RunStatus(_AnyCase):
    Running = "Running"
    AwaitingInput = "AwaitingInput"
    Completed = "Completed"
    Failed = "Failed"
    Canceled = "Canceled"

    @property
    def is_closed(self) -> bool:
        return self is not RunStatus.Running and self is not RunStatus.AwaitingInput


class WorkflowRequestStatus(_AnyCase):
    Open = "Open"
    Closed = "Closed"


class WorkflowRequestState(_AnyCase):
    Pending = "Pending"
    Answered = "Answered"
    All = "All"


class WorkflowRequestForm(_AnyCase):
    Json = "Json"
    Text = "Text"
    Boolean = "Boolean"
    PlanReview = "PlanReview"


class WorkflowResponseStatus(_AnyCase):
    Accepted = "Accepted"
    Delivered = "Delivered"
    Abandoned = "Abandoned"


class DeliveryKind(_AnyCase):
    Answer = "answer"
    Expiry = "expiry"


class ChangeKind(_AnyCase):
    Published = "published"
    Answered = "answered"
    Expired = "expired"
    Cancelled = "cancelled"
    Missed = "missed"


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class WorkflowRun(Model):
    """One execution of a workflow."""

    tenant_id: Name
    run_id: UUID
    session_id: Name
    workflow_name: Name
    status: RunStatus = RunStatus.Running
    error: Text | None = None
    closed_at: Moment | None = None


class WorkflowRequestRecord(Model):
    """A row: one request that one run waits on."""

    tenant_id: Name
    run_id: UUID
    request_id: Name
    session_id: Name
    workflow_name: Name
    port_id: Port = ""
    event_sequence: Annotated[int, Field(ge=0, lt=1 << 64)]
    requested_at: Moment
    expires_at: Moment | None = None
    status: WorkflowRequestStatus = WorkflowRequestStatus.Open
    answered_at: Moment | None = None
    last_response_run_id: UUID | None = None
    closed_at: Moment | None = None

    @property
    def cursor(self) -> str:
        """Pass it as `after` to continue behind this row."""
        return to_cursor(row_id(self.requested_at, self.run_id, self.request_id))


class WorkflowRequestQuery(Model):
    """Which page of which listing."""

    state: WorkflowRequestState = WorkflowRequestState.Pending
    workflow_name: Name | None = None
    skip: int = 0
    take: int = 50
    after: str | None = None


class WorkflowRequest(Model):
    """What a run asks."""

    request_id: Name
    form: WorkflowRequestForm
    port_id: Port = ""
    prompt: str | None = None
    request_type: Name | None = None
    response_type: Name | None = None
    payload: JsonValue = None
    response_schema: dict[str, JsonValue] | None = None
    expires_at: Moment | None = None


class WorkflowPendingRequest(Model):
    """A row joined with what it asks."""

    run_id: UUID
    request_id: Name
    port_id: Port = ""
    form: WorkflowRequestForm
    prompt: str | None = None
    request_type: str | None = None
    response_type: str | None = None
    requested_at: Moment
    expires_at: Moment | None = None
    workflow_name: Name
    session_id: Name
    answered: bool = False
    last_response_run_id: UUID | None = None
    payload: JsonValue = None
    response_schema: dict[str, JsonValue] | None = None
    tenant_id: Name
    checkpoint_id: Name | None = None

    @property
    def cursor(self) -> str:
        """Pass it as `after` to continue behind this request."""
        return to_cursor(row_id(self.requested_at, self.run_id, self.request_id))


class WorkflowResponse(Model):
    """The answer that won, and the run that it started."""

    tenant_id: Name
    response_run_id: UUID
    source_run_id: UUID
    session_id: Name
    request_id: Name
    workflow_name: Name
    approved: bool | None = None
    text: str | None = None
    data: JsonValue = None
    responded_by: Name | None = None
    responded_at: Moment
    status: WorkflowResponseStatus
    checkpoint_id: Name | None = None


class FailedDelivery(Model):
    """An answer or expiry whose handler used up its attempts."""

    kind: DeliveryKind
    session_id: str
    request_id: str
    run_id: UUID
    workflow_name: str
    attempts: int
    last_error: str
    failed_at: datetime
    cursor: str


class Change(Model):
    """Something that happened in a tenant's inbox.

    `Missed` stands for changes that are no longer kept, and has no ids. The session and request
    are also None once the run has been erased.
    """

    kind: ChangeKind
    cursor: str
    run_id: UUID | None = None
    session_id: str | None = None
    request_id: str | None = None
