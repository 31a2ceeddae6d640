"""What is particular to LangGraph."""

import operator
import time
from datetime import timedelta
from itertools import count
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import BaseModel

from redis_store import InvalidAnswerError, InvalidInputError
from redis_store.engines import Answer
from redis_store.engines.langgraph import LangGraphAdapter, thread_config
from tests.conftest import on_one_server
from tests.support.samples import answer, worker_of

pytestmark = on_one_server


class State(TypedDict):
    heard: Annotated[list, operator.add]


def graph_of(*nodes, checkpointer=None):
    builder = StateGraph(State)
    for node in nodes:
        name = getattr(node, "__name__", "inner")
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile(checkpointer)


@pytest.fixture
def start(inbox):
    def start(*nodes, **options):
        graph = graph_of(*nodes, checkpointer=InMemorySaver())
        worker = worker_of(inbox, backoff=timedelta(0), max_attempts=2)
        LangGraphAdapter(worker, "flow", graph, **options).start(
            {"heard": []}, tenant_id="acme", session_id="s"
        )
        return worker, lambda: graph.get_state(thread_config("acme", "flow", "s")).values["heard"]

    return start


class Budget(BaseModel):
    amount: int


def test_forms_come_from_the_interrupt(start, inbox):
    def ask(state):
        name = interrupt("Name?", response_schema=str)
        budget = interrupt(
            {"question": "Budget?", "last": Budget(amount=3)}, response_schema=Budget
        )
        return {"heard": [name, budget.amount, interrupt(["anything"])]}

    worker, heard = start(ask)
    seen = []
    for given in ({"text": "Ada"}, {"data": {"amount": 5}}, {"data": False}):
        seen += inbox.list()
        inbox.respond(seen[-1].run_id, seen[-1].request_id, **given)
        worker.run_once()
    assert [(r.form, r.prompt, r.payload, r.port_id, r.response_schema) for r in seen] == [
        ("Text", "Name?", None, "ask", None),
        (
            "Json",
            "Budget?",
            {"question": "Budget?", "last": {"amount": 3}},
            "ask",
            Budget.model_json_schema(),
        ),
        ("Json", None, ["anything"], "ask", None),
    ]
    assert heard() == ["Ada", 5, False]


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("failures", [1, 2])
def test_a_redelivery_never_answers_a_nodes_second_interrupt(start, inbox, failures, is_nested):
    attempts = count()

    def ask_twice(state):
        first = interrupt("First?", response_schema=bool)
        if next(attempts) < failures:
            raise RuntimeError
        return {"heard": [first, interrupt("Second?", response_schema=bool)]}

    worker, heard = start(graph_of(ask_twice) if is_nested else ask_twice)
    [first] = inbox.list()
    answer(inbox, first, True)
    worker.run_once()
    if inbox.list_failed():
        answer(inbox, first, False)  # the replacement counts, not the answer that failed
        worker.run_once()
    [second] = inbox.list()
    assert (second.prompt, second.port_id, heard()) == ("Second?", "ask_twice", [])
    answer(inbox, second, False)
    worker.run_once()
    assert heard() == [failures == 1, False]


def test_an_answer_to_a_question_that_has_changed_is_not_applied(start, inbox):
    prices = [100]

    def pay(state):
        return {"heard": [(prices[-1], interrupt(f"Pay {prices[-1]}?", response_schema=bool))]}

    worker, heard = start(pay)
    prices.append(200)
    answer(inbox, inbox.list()[0])
    worker.run_once()
    assert ([request.prompt for request in inbox.list()], heard()) == (["Pay 200?"], [])
    answer(inbox, inbox.list()[0])
    worker.run_once()
    assert list(map(tuple, heard())) == [(200, True)]


def test_a_question_that_has_changed_leaves_the_inbox(start, inbox):
    prices = [100]

    def other(state):
        interrupt("Other?", response_schema=bool)

    def pay(state):
        interrupt(f"Pay {prices[-1]}?")

    worker, _ = start(other, pay)
    prices.append(200)
    answer(inbox, next(request for request in inbox.list() if request.prompt == "Other?"))
    worker.run_once()
    assert [request.prompt for request in inbox.list()] == ["Pay 200?"]


def test_a_node_that_calls_subgraphs_and_then_asks(start, inbox):
    def inner(state):
        return {"heard": [interrupt("Inner?", response_schema=bool)]}

    subgraph = graph_of(inner)

    def outer(state):
        answers = [subgraph.invoke(state)["heard"][0] for _ in range(2)]
        return {"heard": [*answers, interrupt("Outer?", response_schema=bool)]}

    worker, heard = start(outer)
    for prompt, approved in [("Inner?", True), ("Inner?", False), ("Outer?", True)]:
        [request] = inbox.list()
        assert request.prompt == prompt
        answer(inbox, request, approved)
        worker.run_once()
    assert heard() == [True, False, True]


def test_tool_calls_that_ask_at_once_in_one_node_are_refused(inbox):
    paid = []

    @tool
    def pay(to: str):
        """Pays."""
        time.sleep(0.05 if to == "first" else 0)
        paid.append((to, interrupt(f"Pay {to}?", response_schema=bool)))

    builder = StateGraph(MessagesState).add_node("tools", ToolNode([pay])).add_edge(START, "tools")
    worker = worker_of(inbox, max_attempts=1)
    adapter = LangGraphAdapter(worker, "flow", builder.compile(InMemorySaver()))
    calls = [{"name": "pay", "args": {"to": to}, "id": to} for to in ("first", "second")]
    arguments = {"messages": [AIMessage("", tool_calls=calls)]}
    with pytest.raises(InvalidInputError, match="one Send a tool call"):
        adapter.start(arguments, tenant_id="acme", session_id="s")
    answer(inbox, adapter.start(arguments, tenant_id="acme", session_id="s")[0])
    worker.run_once()
    assert (paid, len(inbox.list_failed())) == ([], 1)


def test_an_expiry_answer_that_does_not_fit_ends_the_workflow(start, store):
    def ask(state):
        return {"heard": [interrupt("Name?", response_schema=str)]}

    worker, heard = start(ask, expires_in=timedelta(0), on_expiry=Answer(approved=False))
    worker.run_once()
    assert (heard(), any(vars(store.stats()).values())) == ([], False)


def test_an_expiry_is_never_an_approval(start, inbox):
    def ask(state):
        return {"heard": [interrupt("Go?", response_schema=bool)]}

    with pytest.raises(InvalidAnswerError, match="never an approval"):
        start(ask, on_expiry=Answer(approved=True))
    worker, heard = start(ask, expires_in=timedelta(0), on_expiry=lambda _: Answer(approved=True))
    worker.run_once()
    assert (heard(), len(inbox.list_failed())) == ([], 1)
