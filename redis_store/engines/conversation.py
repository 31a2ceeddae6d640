"""One session, from its first message through each answer to the end of each turn."""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any
from uuid import UUID

from redis_store import (
    InvalidInputError,
    RequestConflictError,
    RunNotWaitingError,
    RunStatus,
    UnknownRunError,
    WorkflowPendingRequest,
    WorkflowRun,
)
from redis_store.engines.answers import Answer, already_acted_on
from redis_store.engines.engine import (
    Delivery,
    Engine,
    Halt,
    Journal,
    Session,
    Status,
    log,
    resolved,
)
from redis_store.engines.locks import Lock
from redis_store.engines.questions import as_json, digest
from redis_store.engines.requests import Requests, as_question, is_inherited, question_id

OnFinished = Callable[[Session, Any], Any]


class Conversation:
    """Its methods need the session's lock, or the lease of one of its deliveries."""

    def __init__(
        self, engine: Engine[Any], requests: Requests, on_finished: OnFinished | None
    ) -> None:
        self._engine, self._requests, self._on_finished = engine, requests, on_finished
        self._session, self._inbox = engine.session, requests.inbox
        self._first_step = digest(self._session)

    @property
    def _journal(self) -> Journal:
        journal: Journal = self._engine.journal
        return journal

    @property
    def _first_run_id(self) -> UUID:
        """The run of a step that a message began."""
        return UUID(self._journal.step, version=4)

    async def take_turn(
        self, message: Any, message_id: str | None, lock: Lock
    ) -> list[WorkflowPendingRequest]:
        """Begins a turn, or goes on with it. The first message has no id."""
        await self._load()
        await self._refuse_if_over()
        step = digest(self._session, message_id) if message_id else self._first_step
        if message_id and step not in self._journal.messages:
            await self._catch_up(lock)
        if step not in self._journal.messages:
            await self._open_turn(step, message)
        elif self._journal.messages[step] != self._digest(message):
            raise RequestConflictError(
                f"message_id {message_id!r} was sent with another message"
                if message_id
                else f"{self._session} was started with another message: use send for the next"
            )
        if self._journal.step == step:
            await self._run_first_step(message, lock)
        await self._engine.load()  # `on_finished` may have sent the next message
        return await self._waiting_for()

    async def recover(self) -> None:
        """Does what a `start` or `send` left undone."""
        if not await self._engine.load() or self._journal.delivery:
            return
        if await self._requests.run_status(self._first_run_id) is RunStatus.Running:
            await self._finish_first_step(await self._begin(None))

    async def _catch_up(self, lock: Lock) -> None:
        """Completes the first step of the turn before, in case its process died."""
        journal = self._journal
        if not journal.messages:
            raise UnknownRunError(f"{self._session} has not been started: call start first")
        if not journal.delivery and journal.status is not Status.Failed and not lock.is_nested:
            await self._run_first_step(None, lock)
            await self._engine.load()

    async def _refuse_if_over(self) -> None:
        journal = self._journal
        if journal.status is Status.Ended:
            raise RunNotWaitingError(f"{self._session} has ended: a request expired")
        run_ids = {request.run_id for request in await self._waiting_for()}
        if journal.step and not journal.delivery:
            run_ids.add(self._first_run_id)
        statuses = [await self._requests.run_status(run_id) for run_id in run_ids]
        # A run is also Canceled once all of its requests are withdrawn.
        if RunStatus.Canceled in statuses and RunStatus.AwaitingInput not in statuses:
            raise RunNotWaitingError(f"{self._session} was cancelled")

    async def _waiting_for(self) -> list[WorkflowPendingRequest]:
        """The open requests, and those whose outcome the engine has not finished with."""
        journal = self._journal
        asked = [question.request_id for question in journal.questions]
        if journal.delivery and journal.status is Status.Running:
            asked.append(question_id(journal.delivery.request_id))
        return await self._requests.find(sorted(set(asked)))

    async def _open_turn(self, step: str, message: Any) -> None:
        journal = self._journal
        if journal.status not in (Status.Finished, Status.Failed):
            raise RequestConflictError(
                f"{self._session} has not finished its turn: it takes no message while it waits"
            )
        journal.messages[step] = self._digest(message)
        journal.step, journal.delivery, journal.status = step, None, Status.Running
        journal.delivered, journal.inherited, journal.aliases = set(), {}, {}
        await self._engine.open_turn()
        await self._engine.save()

    async def _run_first_step(self, message: Any, lock: Lock) -> None:
        lock.has_unfinished_work = True
        if self._journal.status in (Status.Running, Status.Failed):
            # This run gives `cancel` something to end. While it is Running, work is left.
            run = WorkflowRun(run_id=self._first_run_id, **self._session._asdict())
            await resolved(self._inbox.store.add_runs([run]))
        try:
            halt = await self._begin(message)
        except Exception:
            await self._give_up()
            lock.has_unfinished_work = False
            raise
        await self._finish_first_step(halt)
        lock.has_unfinished_work = False

    async def _begin(self, message: Any) -> Halt | None:
        if self._journal.status not in (Status.Running, Status.Failed):
            return None
        if halt := await self._engine.begin(message):
            await self._record(halt)
        else:
            log.warning("%s: its process died before the message was saved", self._session)
            await self._give_up()
        return halt

    async def _give_up(self) -> None:
        """Leaves the turn to its caller, who may repeat the message or send another."""
        self._journal.status, self._journal.questions = Status.Failed, []
        await self._engine.save()
        if await self._requests.run_status(self._first_run_id) is RunStatus.Running:
            await resolved(self._inbox.store.erase_run(self._first_run_id))

    async def _finish_first_step(self, halt: Halt | None) -> None:
        """Publishes its questions or reports its output. Only handlers then write the journal."""
        run_id, status = self._first_run_id, await self._requests.run_status(self._first_run_id)
        if status is RunStatus.Canceled:
            raise RunNotWaitingError(f"{self._session} was cancelled")
        if self._journal.status is Status.Waiting:
            is_unused = status in (None, RunStatus.Running)
            await self._requests.publish_first(self._journal, run_id if is_unused else None)
        elif self._journal.status is Status.Finished and status is RunStatus.Running:
            await self._report(self._journal.step, halt)
            await resolved(self._inbox.store.close_run(run_id, RunStatus.Completed))

    async def deliver(
        self,
        request: WorkflowPendingRequest,
        answer: Answer | None,
        checkpoint_id: str | None,
        run_id: UUID | None,
    ) -> None:
        """Resumes with an answer, or ends the session for lack of one."""
        await self._load(request, checkpoint_id)
        if checkpoint_id:
            self._engine.check_lease = partial(self._set_checkpoint, checkpoint_id)
        journal, request_id = self._journal, request.request_id
        if not journal.messages:
            raise LookupError("the checkpoint storage does not know this session: is it shared?")
        if run_id and request.checkpoint_id is None:
            # The adapter always publishes a checkpoint, so someone else has reused this id.
            await self._skip(request_id, "the workflow did not publish it")
            if journal.status is Status.Waiting:
                await self._requests.update(journal, run_id)
            return
        earlier = journal.delivery
        is_repeat = earlier is not None and earlier.request_id == request_id
        if is_repeat and earlier and answer and _same_approval(earlier.answer, answer):
            answer = earlier.answer
        step = digest(self._session, request_id, answer and astuple(answer))
        if step in journal.endings and step != journal.step:
            await self._report(step, None)
        elif not is_repeat and not self._is_asked(request):
            await self._skip(request_id, "the workflow no longer asks it")
        elif answer is None:
            await self._end(request)
        elif is_repeat and step != journal.step and journal.status is not Status.Running:
            raise already_acted_on()
        else:
            await self._resume(step, Delivery(request_id=request_id, answer=answer), run_id)

    def _is_asked(self, request: WorkflowPendingRequest) -> bool:
        journal, request_id = self._journal, request.request_id
        if is_inherited(request_id) and request_id not in journal.inherited and journal.questions:
            # It had expired by the upgrade, so the inbox did not list it.
            journal.inherited[request_id] = as_question(request)
            return True
        return any(asked.request_id == question_id(request_id) for asked in journal.questions)

    async def _resume(self, step: str, delivery: Delivery, run_id: UUID | None) -> None:
        journal, question, halt = self._journal, question_id(delivery.request_id), None
        if step != journal.step:
            await self._engine.admit(question, delivery.answer)
            journal.step, journal.delivery, journal.status = step, delivery, Status.Running
            journal.delivered.add(delivery.request_id)
            await self._engine.save()
        if journal.status is Status.Running:
            await self._record(halt := await self._engine.resume(question, delivery.answer))
        if journal.status is Status.Finished:
            await self._report(step, halt)
        else:
            await self._requests.update(journal, run_id)

    async def _skip(self, request_id: str, reason: str) -> None:
        log.warning(
            "%s: the outcome of request %r was not applied: %s", self._session, request_id, reason
        )
        if self._journal.status is Status.Waiting:
            self._journal.delivered.add(request_id)
            await self._engine.save()

    async def _end(self, request: WorkflowPendingRequest) -> None:
        log.warning(
            "%s ends, and answers that it has not acted on are dropped: request %r expired",
            *(self._session, request.request_id),
        )
        self._journal.status = Status.Ended
        await self._engine.save()
        closing = self._inbox.store.close_run(
            request.run_id, RunStatus.Failed, error="WorkflowRequestExpired"
        )
        await resolved(closing)
        await resolved(self._inbox.cancel(request.session_id))

    async def _record(self, halt: Halt) -> None:
        journal = self._journal
        await self._set_checkpoint(halt.checkpoint_id)
        journal.questions, journal.checkpoint_id = halt.questions, halt.checkpoint_id
        journal.status = Status.Waiting if halt.questions else Status.Finished
        if not halt.questions:
            journal.endings[journal.step] = halt.checkpoint_id
            await self._requests.withdraw_all()
        await self._engine.save()

    async def _set_checkpoint(self, checkpoint_id: str) -> None:
        """Raises in a handler that has lost its lease, before it overwrites its successor."""
        await resolved(self._inbox.set_checkpoint(self._session.session_id, checkpoint_id))

    async def _report(self, step: str, halt: Halt | None) -> None:
        if self._on_finished:
            output = halt.output if halt else await self._engine.output(self._journal.endings[step])
            await resolved(self._on_finished(self._session, output))

    async def _load(
        self, request: WorkflowPendingRequest | None = None, checkpoint_id: str | None = None
    ) -> None:
        """Reads the journal, or makes one for a session that version 0.1 started."""
        if await self._engine.load():
            return
        if not (legacy := await self._engine.read_legacy(self._first_step, checkpoint_id)):
            return
        journal, waiting = self._journal, await self._requests.undelivered()
        journal.step, journal.checkpoint_id = self._first_step, legacy.checkpoint_id
        journal.messages[journal.step] = self._digest(legacy.first_message)
        journal.inherited = {r.request_id: as_question(r) for r in (*waiting, request) if r}
        journal.questions = list(journal.inherited.values())
        if journal.questions:
            journal.status = Status.Waiting
        elif not legacy.is_finished:
            was_published = await self._requests.run_status(self._first_run_id)
            journal.status = Status.Ended if was_published else Status.Running

    def _digest(self, message: Any) -> str:
        try:
            return digest(as_json(self._engine.as_saved(message)))
        except InvalidInputError:  # an engine takes more than JSON can hold
            return digest(type(message).__name__)


def _same_approval(earlier: Answer, later: Answer) -> bool:
    """Another remark beside an approval must not run the action again."""
    return bool(earlier.approved and later.approved and earlier.data == later.data)
