"""Microsoft Agent Framework."""

from collections.abc import Callable
from itertools import count
from typing import Any, Unpack, cast

from agent_framework import (
    CheckpointStorage,
    Content,
    Message,
    Workflow,
    WorkflowCheckpoint,
    WorkflowEvent,
)
from agent_framework.exceptions import WorkflowCheckpointException
from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import to_json

from redis_store import AsyncWorker, InvalidInputError, WorkflowRequestForm
from redis_store.engines.adapter import (
    Adapter,
    AdapterOptions,
    Answer,
    Engine,
    Halt,
    Resumption,
    Session,
)
from redis_store.engines.questions import Pause, as_json, content_of, digest, pause

_FIRST_ASKED = "redis_store.first_asked"


class AgentFrameworkAdapter(Adapter):
    """Registers a workflow's handlers on a worker. `build` makes a fresh workflow object."""

    def __init__(
        self,
        worker: AsyncWorker,
        workflow_name: str,
        build: Callable[[], Workflow],
        checkpoints: CheckpointStorage,
        **options: Unpack[AdapterOptions],
    ) -> None:
        if not isinstance(worker, AsyncWorker):
            raise InvalidInputError("worker: Agent Framework needs an AsyncWorker")
        super().__init__(_AgentFramework(build, checkpoints), worker, workflow_name, **options)


class _Step:
    """The checkpoint storage of one stretch between pauses.

    It numbers the checkpoints under the step's id, so that a second attempt finds how far the
    first one got. The storage's own `get_latest` could return another session's.
    """

    def __init__(self, storage: CheckpointStorage, step_id: str) -> None:
        self._storage, self._id, self._saved = storage, step_id, 0
        self.latest: WorkflowCheckpoint | None = None
        self.failure: Exception | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._storage, name)

    async def recover(self) -> bool:
        for self._saved in count():
            try:
                self.latest = await self._storage.load(f"{self._id}-{self._saved}")
            except WorkflowCheckpointException as error:
                if error.__cause__:  # it exists, but cannot be read
                    raise
                break
        return self._saved > 0

    async def save(self, checkpoint: WorkflowCheckpoint) -> str:
        checkpoint.checkpoint_id = f"{self._id}-{self._saved}"
        # A loop may ask again under the same id; where it was first asked tells the two apart.
        earlier = self.latest.metadata.get(_FIRST_ASKED, {}) if self.latest else {}
        checkpoint.metadata[_FIRST_ASKED] = {
            key: earlier.get(key, checkpoint.checkpoint_id)
            for key in checkpoint.pending_request_info_events
        }
        try:
            await self._storage.save(checkpoint)
        except Exception as error:
            self.failure = error  # the engine only logs it
            raise
        self.latest, self.failure, self._saved = checkpoint, None, self._saved + 1
        return checkpoint.checkpoint_id


class _AgentFramework(Engine):
    def __init__(self, build: Callable[[], Workflow], storage: CheckpointStorage) -> None:
        self._build, self._storage = build, storage

    async def begin(self, session: Session, message: Any) -> Halt:
        step = _Step(self._storage, digest(session))
        if not await step.recover():
            await self._run(step, message=message)
        return await self._halt(step)

    async def resume(self, session: Session, resumption: Resumption) -> Halt:
        step = _Step(self._storage, resumption.step_id(session))
        if not await step.recover():
            paused = step.latest = await self._storage.load(resumption.checkpoint_id or "")
            if waiting := _halted(paused).pause_for(resumption.request_id):
                event = paused.pending_request_info_events[waiting.key]
                responses = {waiting.key: _response(event, waiting, resumption.answer)}
                await self._run(step, checkpoint_id=paused.checkpoint_id, responses=responses)
        return await self._halt(step)

    async def _run(self, step: _Step, **how: Any) -> None:
        await self._build().run(checkpoint_storage=cast(CheckpointStorage, step), **how)
        if step.failure:
            raise step.failure

    async def _halt(self, step: _Step) -> Halt:
        """Runs on from a checkpoint with messages in flight, where an earlier attempt ended."""
        if step.latest and any(step.latest.messages.values()):
            await self._run(step, checkpoint_id=step.latest.checkpoint_id)
        if step.latest is None:
            raise WorkflowCheckpointException("the workflow saved no checkpoint")
        return _halted(step.latest)


def _halted(checkpoint: WorkflowCheckpoint) -> Halt:
    pauses = [
        pause(
            key,
            checkpoint.metadata[_FIRST_ASKED][key],
            port_id=event.source_executor_id,
            request_type=type(event.data).__name__,
            response_type=getattr(event.response_type, "__name__", None),
            **_content(event),
        )
        for key, event in checkpoint.pending_request_info_events.items()
    ]
    return Halt(pauses, checkpoint.checkpoint_id)


def _is_tool_approval(data: Any) -> bool:
    return isinstance(data, Content) and data.type == "function_approval_request"


def _is_plan_review(data: Any) -> bool:
    """By shape, since Magentic's classes come in a package of their own."""
    return all(hasattr(data, name) for name in ("plan", "approve", "revise"))


def _from_text(event: WorkflowEvent[Any]) -> Callable[[str], Any] | None:
    """How to make the engine's own chat types from a text."""
    makers: list[tuple[Any, Callable[[str], Any]]] = [
        (Content, Content.from_text),
        (Message, lambda text: Message("user", [text])),
        (list[Message], lambda text: [Message("user", [text])]),
    ]
    return next((make for kind, make in makers if kind == event.response_type), None)


def _typed(event: WorkflowEvent[Any]) -> tuple[TypeAdapter[Any] | None, dict[str, Any] | None]:
    try:
        adapter = TypeAdapter[Any](str if _from_text(event) else event.response_type)
        return adapter, adapter.json_schema()
    except PydanticUserError:  # a class that pydantic does not know: the engine converts it
        return None, None


def _content(event: WorkflowEvent[Any]) -> dict[str, Any]:
    data = event.data
    if _is_tool_approval(data):
        call = data.function_call
        return {
            "form": WorkflowRequestForm.Boolean,
            "prompt": f"Allow the tool {call.name} to run?",
            "payload": {"tool": call.name, "arguments": as_json(call.parse_arguments())},
        }
    if _is_plan_review(data):
        return {
            "form": WorkflowRequestForm.PlanReview,
            "prompt": getattr(data.plan, "text", str(data.plan)),
            "payload": {"is_stalled": bool(getattr(data, "is_stalled", False))},
        }
    return content_of(data, _typed(event)[1])


def _response(event: WorkflowEvent[Any], waiting: Pause, answer: Answer) -> Any:
    value = answer.value_for(waiting.request.form)
    if _is_tool_approval(event.data):
        return event.data.to_function_approval_response(value)
    if _is_plan_review(event.data):
        # A revision is never empty, since Magentic takes an empty review for an approval.
        return event.data.approve() if value else event.data.revise(answer.text or "Not approved.")
    if make := _from_text(event):
        return make(value)
    adapter, _ = _typed(event)
    return adapter.validate_json(to_json(value)) if adapter else value
