"""What the adapters share: starting, resuming on an answer or an expiry, and publishing again."""

import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass
from datetime import timedelta
from typing import Any, NamedTuple, TypedDict
from uuid import UUID

from redis_store import (
    AsyncWorker,
    InvalidAnswerError,
    Worker,
    WorkflowPendingRequest,
    WorkflowRequestForm,
    WorkflowResponse,
    fields,
    tenant_scope,
)
from redis_store.blocking import finish
from redis_store.engines.questions import Pause, digest

log = logging.getLogger("redis_store.engines")


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An answer in the inbox's terms."""

    approved: bool | None = None
    text: str | None = None
    data: Any = None

    def value_for(self, form: WorkflowRequestForm) -> Any:
        """The part that the form asks for; None if this answer does not fit it."""
        parts = {WorkflowRequestForm.Text: self.text, WorkflowRequestForm.Json: self.data}
        return parts.get(form, self.approved)


OnExpiry = Answer | Callable[[WorkflowPendingRequest], Any] | None


class AdapterOptions(TypedDict, total=False):
    """docs/engines.md explains them."""

    expires_in: timedelta | None
    on_expiry: OnExpiry


class Session(NamedTuple):
    tenant_id: str
    workflow_name: str
    session_id: str


class Resumption(NamedTuple):
    request_id: str
    answer: Answer
    checkpoint_id: str | None

    def step_id(self, session: Session) -> str:
        """The same on a redelivery, and another for an answer that replaces a failed one."""
        return digest(session, self.request_id, astuple(self.answer))


class Halt(NamedTuple):
    """Where the engine stopped. Without pauses, the workflow is finished."""

    pauses: list[Pause]
    checkpoint_id: str | None

    def pause_for(self, request_id: str) -> Pause | None:
        return next((p for p in self.pauses if p.request.request_id == request_id), None)


class Engine(ABC):
    """Both methods may be called again after a crash, and go on from where the first call got."""

    @abstractmethod
    async def begin(self, session: Session, message: Any) -> Halt: ...

    @abstractmethod
    async def resume(self, session: Session, resumption: Resumption) -> Halt:
        """Applies the answer only if its request is still pending."""


async def resolved(result: Any) -> Any:
    """Lets one piece of logic call sync and async interfaces alike."""
    return await result if inspect.isawaitable(result) else result


def _refuse_approval(answer: object) -> None:
    if isinstance(answer, Answer) and (answer.approved or answer.data is True):
        raise InvalidAnswerError("on_expiry: an expiry is never an approval")


class Adapter:
    def __init__(
        self,
        engine: Engine,
        worker: Worker | AsyncWorker,
        workflow_name: str,
        *,
        expires_in: timedelta | None = None,
        on_expiry: OnExpiry = None,
    ) -> None:
        _refuse_approval(on_expiry)
        self._engine, self._inbox, self._workflow_name = engine, worker.inbox, workflow_name
        self._expires_in, self._on_expiry = expires_in, on_expiry
        if isinstance(worker, AsyncWorker):
            worker.on_answer(workflow_name)(self._answered)
            worker.on_expired(workflow_name)(self._expired)
        else:
            worker.on_answer(workflow_name)(lambda response: finish(self._answered(response)))
            worker.on_expired(workflow_name)(lambda request: finish(self._expired(request)))

    async def start(
        self, message: Any, *, tenant_id: str, session_id: str
    ) -> list[WorkflowPendingRequest]:
        """Runs a workflow to its first pause, and returns what it asks: nothing if it finished.

        After a crash or an error, call it again. A session is never started twice.
        """
        session = Session(tenant_id, self._workflow_name, session_id)
        run_id, inbox = UUID(digest(session), version=4), self._inbox.for_tenant(tenant_id)
        fields.check("session_id", fields.name, session_id)  # before the engine does any work
        if not await resolved(inbox.store.get_run(run_id)):
            with tenant_scope(tenant_id):
                await self._publish(session, await self._engine.begin(session, message), run_id)
        return list(await resolved(inbox.list_by_run(run_id)))

    async def _answered(self, response: WorkflowResponse) -> None:
        answer = Answer(approved=response.approved, text=response.text, data=response.data)
        await self._resume(response, answer, response.source_run_id, response.response_run_id)

    async def _expired(self, request: WorkflowPendingRequest) -> None:
        session = Session(request.tenant_id, self._workflow_name, request.session_id)
        choice = self._on_expiry
        answer = await resolved(choice(request)) if callable(choice) else choice
        _refuse_approval(answer)
        if isinstance(answer, Answer) and answer.value_for(request.form) is not None:
            run_id = UUID(digest(session, request.request_id), version=4)
            await self._resume(request, answer, request.run_id, run_id)
            return
        log.warning("workflow %r of session %r ends: a request expired", *session[1:])
        inbox = self._inbox.for_tenant(request.tenant_id)
        await resolved(
            inbox.store.close_run(request.run_id, "Failed", error="WorkflowRequestExpired")
        )
        await resolved(inbox.cancel(request.session_id))

    async def _resume(
        self,
        outcome: WorkflowResponse | WorkflowPendingRequest,
        answer: Answer,
        source_run_id: UUID,
        run_id: UUID,
    ) -> None:
        session = Session(outcome.tenant_id, self._workflow_name, outcome.session_id)
        resumption = Resumption(outcome.request_id, answer, outcome.checkpoint_id)
        halt = await self._engine.resume(session, resumption)
        await self._publish(session, halt, run_id)
        await self._withdraw_stale(session, halt, source_run_id)

    async def _publish(self, session: Session, halt: Halt, run_id: UUID) -> None:
        if halt.pauses:
            publishing = self._inbox.for_tenant(session.tenant_id).publish(
                [pause.request for pause in halt.pauses],
                session_id=session.session_id,
                workflow_name=self._workflow_name,
                run_id=run_id,
                expires_in=self._expires_in,
                checkpoint_id=halt.checkpoint_id,
            )
            await resolved(publishing)

    async def _withdraw_stale(self, session: Session, halt: Halt, source_run_id: UUID) -> None:
        """Takes requests out of the inbox that the engine no longer asks, or has reworded."""
        inbox = self._inbox.for_tenant(session.tenant_id)
        current = {pause.request.request_id for pause in halt.pauses}
        for earlier in await resolved(inbox.list_by_run(source_run_id)):
            if not earlier.answered and earlier.request_id not in current:
                while head := await resolved(inbox.get(session.session_id, earlier.request_id)):
                    if not await resolved(inbox.store.close_run(head.run_id, "Completed")):
                        break
