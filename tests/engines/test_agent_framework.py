"""What is particular to Agent Framework."""

from dataclasses import dataclass
from datetime import timedelta

import pytest
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    Content,
    Executor,
    FunctionInvocationLayer,
    InMemoryCheckpointStorage,
    Message,
    WorkflowBuilder,
    WorkflowContext,
    handler,
    response_handler,
    tool,
)
from agent_framework.orchestrations import (
    MagenticBuilder,
    MagenticManagerBase,
    MagenticProgressLedger,
    MagenticProgressLedgerItem,
)

from redis_store import InvalidAnswerError
from redis_store.engines.agent_framework import AgentFrameworkAdapter
from tests.support.bridge import resolve
from tests.support.samples import answer, worker_of

pytestmark = pytest.mark.parametrize(("backend", "interface"), [("newest", "async")], ids=[""])


@pytest.fixture
def start(inbox):
    def start(build, storage=None):
        worker = worker_of(inbox, backoff=timedelta(0), max_attempts=1)
        adapter = AgentFrameworkAdapter(
            worker.inner, "flow", build, storage or InMemoryCheckpointStorage()
        )
        resolve(adapter.start("go", tenant_id="acme", session_id="s"))
        return worker

    return start


@dataclass
class Quote:
    question: str
    price: int


@dataclass
class Offer:
    amount: int


def haggling(heard):
    class Haggler(Executor):
        @handler
        async def ask(self, _: str, context: WorkflowContext) -> None:
            await context.request_info(Quote("Your offer?", 120), Offer)

        @response_handler
        async def hear(self, _: Quote, offer: Offer, context: WorkflowContext) -> None:
            if offer.amount == 0:
                raise RuntimeError
            heard.append(offer)

    return lambda: WorkflowBuilder(name="flow", start_executor=Haggler("haggler")).build()


def test_a_typed_request_has_a_schema_and_gets_its_type_back(start, inbox):
    heard = []
    worker = start(haggling(heard))
    [request] = inbox.list()
    assert (request.form, request.prompt, request.port_id) == ("Json", "Your offer?", "haggler")
    assert (request.request_type, request.response_type, request.payload["price"]) == (
        "Quote",
        "Offer",
        120,
    )
    with pytest.raises(InvalidAnswerError):
        inbox.respond(request.run_id, request.request_id, data={"amount": "much"})
    for amount in (0, 90):  # the handler fails on the first, and the second replaces it
        inbox.respond(request.run_id, request.request_id, data={"amount": amount})
        worker.run_once()
    assert heard == [Offer(90)]


def test_chat_messages_are_answered_as_text(start, inbox):
    heard = []

    class Chat(Executor):
        @handler
        async def ask(self, _: str, context: WorkflowContext) -> None:
            await context.request_info("And you?", list[Message])

        @response_handler
        async def hear(self, _: str, messages: list[Message], context: WorkflowContext) -> None:
            heard.extend((message.role, message.text) for message in messages)

    worker = start(lambda: WorkflowBuilder(name="flow", start_executor=Chat("chat")).build())
    [request] = inbox.list()
    inbox.respond(request.run_id, request.request_id, text="hi")
    worker.run_once()
    assert (request.form, heard) == ("Text", [("user", "hi")])


def test_a_checkpoint_that_cannot_be_saved_is_an_error(start, inbox):
    class FullDisk(InMemoryCheckpointStorage):
        async def save(self, checkpoint):
            if checkpoint.pending_request_info_events:
                raise OSError("disk full")
            return await super().save(checkpoint)

    with pytest.raises(OSError, match="disk full"):
        start(haggling([]), FullDisk())
    assert inbox.list() == []


class ScriptedClient(FunctionInvocationLayer, BaseChatClient):
    """Stands in for a language model: calls the tool once, then says that it is done."""

    async def _inner_get_response(self, *, messages, **_):
        has_result = any(c.type == "function_result" for m in messages for c in m.contents)
        call = Content.from_function_call(
            call_id="call", name="refund", arguments='{"amount": 120}'
        )
        return ChatResponse(messages=Message("assistant", ["done" if has_result else call]))


@pytest.mark.parametrize("approved", [True, False])
def test_a_tool_approval_is_a_boolean_with_the_arguments(start, inbox, approved):
    paid = []

    @tool(approval_mode="always_require")
    def refund(amount: int) -> str:
        paid.append(amount)
        return "paid"

    worker = start(
        lambda: WorkflowBuilder(
            name="flow", start_executor=Agent(ScriptedClient(), name="clerk", tools=[refund])
        ).build()
    )
    [request] = inbox.list()
    assert (request.form, request.payload) == (
        "Boolean",
        {"tool": "refund", "arguments": {"amount": 120}},
    )
    answer(inbox, request, approved)
    worker.run_once()
    assert (paid, inbox.list(), inbox.list_failed()) == ([120] * approved, [], [])


def test_a_plan_is_reviewed_revised_and_approved(start, inbox):
    carried_out = []

    class Manager(MagenticManagerBase):
        async def plan(self, context):
            return Message("assistant", ["Plan: do it all"])

        async def replan(self, context):
            return Message("assistant", [f"Plan: {context.chat_history[-1].text}"])

        async def create_progress_ledger(self, context):
            carried_out.append(True)
            done, nobody = (
                MagenticProgressLedgerItem("", True),
                MagenticProgressLedgerItem("", "clerk"),
            )
            return MagenticProgressLedger(
                done, MagenticProgressLedgerItem("", False), done, nobody, nobody
            )

        async def prepare_final_answer(self, context):
            return Message("assistant", ["done"])

    def build():
        clerk = Agent(ScriptedClient(), name="clerk", description="clerk")
        return MagenticBuilder(
            participants=[clerk], manager=Manager(), enable_plan_review=True
        ).build()

    worker, plans = start(build), []
    for approved, text in [(False, "do half"), (True, None)]:
        assert carried_out == []
        plans += inbox.list()
        answer(inbox, plans[-1], approved, text=text)
        worker.run_once()
    assert [(plan.form, plan.prompt) for plan in plans] == [
        ("PlanReview", "Plan: do it all"),
        ("PlanReview", "Plan: do half"),
    ]
    assert (carried_out, inbox.list_failed()) == ([True], [])
