"""From the engine's requests to the inbox's forms, and from an answer back to the engine's type."""

from collections.abc import Callable
from typing import Any

from agent_framework import AgentResponse, Content, Message, WorkflowEvent
from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import to_json

from redis_store import WorkflowRequestForm, schemas
from redis_store.engines import questions
from redis_store.engines.answers import Answer

Event = WorkflowEvent[Any]


def is_tool_approval(data: Any) -> bool:
    return isinstance(data, Content) and data.type == "function_approval_request"


# The orchestrations' classes come in a package of their own, so they are known by their shape.
def _is_plan_review(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("plan", "approve", "revise"))


def _is_reply_review(event: Event) -> bool:
    return all(hasattr(event.response_type, name) for name in ("approve", "from_strings"))


def _from_text(event: Event) -> Callable[[str], Any] | None:
    """How to make the engine's own chat types from a text."""
    makers: list[tuple[Any, Callable[[str], Any]]] = [
        (Content, Content.from_text),
        (Message, lambda text: Message("user", [text])),
        (list[Message], lambda text: [Message("user", [text])]),
    ]
    return next((make for kind, make in makers if kind == event.response_type), None)


def _typed(event: Event) -> tuple[TypeAdapter[Any] | None, dict[str, Any] | None]:
    try:
        kind = str if _from_text(event) else event.response_type
        return TypeAdapter(kind), schemas.schema_of(kind)
    except PydanticUserError:  # a class that pydantic does not know: the engine converts it
        return None, None


def content_of(event: Event) -> questions.Content:
    return {
        "port_id": event.source_executor_id,
        "request_type": type(event.data).__name__,
        "response_type": getattr(event.response_type, "__name__", None),
        **_question(event),
    }


def _question(event: Event) -> questions.Content:
    data = event.data
    if is_tool_approval(data):
        call = data.function_call
        return questions.tool_approval(call.name, call.parse_arguments())
    if _is_plan_review(data):
        return {
            "form": WorkflowRequestForm.PlanReview,
            "prompt": getattr(data.plan, "text", str(data.plan)),
            "payload": {"is_stalled": bool(getattr(data, "is_stalled", False))},
        }
    content = questions.content_of(data, _typed(event)[1])
    if isinstance(reply := getattr(data, "agent_response", None), AgentResponse):  # a hand-off
        said = [message.text for message in reply.messages if message.text]
        content["prompt"] = said[-1] if said else f"Your reply to {event.source_executor_id}?"
    if _is_reply_review(event):
        content |= {"form": WorkflowRequestForm.PlanReview, "response_schema": None}
    return content


def response_for(event: Event, form: WorkflowRequestForm, answer: Answer) -> Any:
    value = answer.value_for(form)
    # A revision is never empty, since the engine takes an empty review for an approval.
    revision = answer.text or "Not approved."
    if is_tool_approval(event.data):
        return event.data.to_function_approval_response(value)
    if _is_plan_review(event.data):
        return event.data.approve() if value else event.data.revise(revision)
    if form is WorkflowRequestForm.PlanReview:
        kind: Any = event.response_type
        return kind.approve() if value else kind.from_strings([revision])
    if make := _from_text(event):
        return make(value)
    adapter, _ = _typed(event)
    return adapter.validate_json(to_json(value)) if adapter else value
