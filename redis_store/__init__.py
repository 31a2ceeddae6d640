"""The inbox for workflows and agents that stop to wait for a person, on Redis."""

from redis_store.errors import (
    AlreadyAnsweredError,
    ConfigurationError,
    InvalidAnswerError,
    InvalidInputError,
    LeaseLostError,
    NotConfirmedError,
    RequestConflictError,
    RequestExpiredError,
    RunNotWaitingError,
    StoreError,
    StoreFullError,
    StoreUnavailableError,
    TenantRequiredError,
    UnknownRequestError,
    UnknownRunError,
    WaitTimeoutError,
)
from redis_store.inbox.async_inbox import AsyncInbox
from redis_store.inbox.sync_inbox import Inbox
from redis_store.inbox.waiting import AsyncWatch, Watch
from redis_store.models import (
    Change,
    ChangeKind,
    DeliveryKind,
    FailedDelivery,
    RunStatus,
    WorkflowPendingRequest,
    WorkflowRequest,
    WorkflowRequestForm,
    WorkflowRequestQuery,
    WorkflowRequestRecord,
    WorkflowRequestState,
    WorkflowRequestStatus,
    WorkflowResponse,
    WorkflowResponseStatus,
    WorkflowRun,
)
from redis_store.operations.reports import CheckReport, Problem, Stats
from redis_store.store.async_store import AsyncRedisRequestStore
from redis_store.store.protocols import AsyncWorkflowRequestStore, WorkflowRequestStore
from redis_store.store.sync_store import RedisRequestStore
from redis_store.tenancy import tenant_scope
from redis_store.worker.workers import AsyncWorker, Worker

__all__ = [
    "AlreadyAnsweredError",
    "AsyncInbox",
    "AsyncRedisRequestStore",
    "AsyncWatch",
    "AsyncWorker",
    "AsyncWorkflowRequestStore",
    "Change",
    "ChangeKind",
    "CheckReport",
    "ConfigurationError",
    "DeliveryKind",
    "FailedDelivery",
    "Inbox",
    "InvalidAnswerError",
    "InvalidInputError",
    "LeaseLostError",
    "NotConfirmedError",
    "Problem",
    "RedisRequestStore",
    "RequestConflictError",
    "RequestExpiredError",
    "RunNotWaitingError",
    "RunStatus",
    "Stats",
    "StoreError",
    "StoreFullError",
    "StoreUnavailableError",
    "TenantRequiredError",
    "UnknownRequestError",
    "UnknownRunError",
    "WaitTimeoutError",
    "Watch",
    "Worker",
    "WorkflowPendingRequest",
    "WorkflowRequest",
    "WorkflowRequestForm",
    "WorkflowRequestQuery",
    "WorkflowRequestRecord",
    "WorkflowRequestState",
    "WorkflowRequestStatus",
    "WorkflowRequestStore",
    "WorkflowResponse",
    "WorkflowResponseStatus",
    "WorkflowRun",
    "tenant_scope",
]
