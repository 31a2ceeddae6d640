"""The same workflows on both engines, and a process that hosts one of them.

A workflow is a list of stages. The questions of a stage are asked in parallel, and each answer has
one side effect: a line in a file.
"""

import asyncio
import json
import os
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import TypedDict

from redis_store import (
    AsyncInbox,
    AsyncRedisRequestStore,
    AsyncWorker,
    Inbox,
    RedisRequestStore,
    Worker,
)
from redis_store.engines import Answer
from redis_store.engines.adapter import resolved

LEASE = timedelta(milliseconds=500)


def record(folder, *words):
    with Path(folder, "effects").open("a") as effects:
        effects.write(" ".join(map(str, words)) + "\n")


def trip(folder, name):
    """Raises or dies here, once, if the test has left a file that says so."""
    for how in ("raise", "die"):
        if (mark := Path(folder, f"{how}-{name}")).exists():
            mark.unlink()
            if how == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            raise RuntimeError(name)


def agent_framework_flow(folder, stages):
    from agent_framework import (
        Executor,
        WorkflowBuilder,
        WorkflowContext,
        handler,
        response_handler,
    )

    class Asker(Executor):
        async def ask(self, context, label, stage):
            context.set_state("progress", [label, stage, len(stages[stage])])
            for name in stages[stage]:
                await context.request_info(name, bool, request_id=name)  # the same id in a loop

        @handler
        async def begin(self, label: str, context: WorkflowContext) -> None:
            record(folder, label, "began")
            await self.ask(context, label, 0)

        @response_handler
        async def hear(self, name: str, approved: bool, context: WorkflowContext) -> None:
            label, stage, left = context.get_state("progress")
            trip(folder, "handler")
            record(folder, label, name, approved)
            context.set_state("progress", [label, stage, left - 1])
            if left == 1 and stage + 1 < len(stages):
                await self.ask(context, label, stage + 1)
            elif left == 1:
                record(folder, label, "finished")

    return lambda: WorkflowBuilder(name="flow", start_executor=Asker("asker")).build()


class State(TypedDict):
    label: str


def langgraph_flow(folder, stages):
    from langgraph.graph import START, StateGraph
    from langgraph.types import interrupt

    def asker(name):
        def node(state):
            approved = interrupt(name, response_schema=bool)
            trip(folder, "handler")
            record(folder, state["label"], name, approved)

        return node

    builder = StateGraph(State).add_node(
        "begin", lambda state: record(folder, state["label"], "began")
    )
    builder.add_edge(START, "begin")
    earlier = ["begin"]
    for number, stage in enumerate(stages):
        nodes = [f"{name}{number}" for name in stage]
        for node, name in zip(nodes, stage, strict=True):
            builder.add_node(node, asker(name)).add_edge(earlier, node)
        earlier = nodes
    builder.add_node("finish", lambda state: record(folder, state["label"], "finished"))
    return builder.add_edge(earlier, "finish")


@asynccontextmanager
async def hosting(engine, url, namespace, folder, stages, expires_in=None, on_expiry=None):
    """Gives a function that starts a session, and the worker."""
    is_sync = engine == "langgraph-sync"
    store = (RedisRequestStore if is_sync else AsyncRedisRequestStore).from_url(
        url, namespace=namespace
    )
    inbox = Inbox(store) if is_sync else AsyncInbox(store)
    worker = (Worker if is_sync else AsyncWorker)(
        inbox, lease=LEASE, backoff=timedelta(0), max_attempts=2
    )
    options = {
        "expires_in": None if expires_in is None else timedelta(seconds=expires_in),
        "on_expiry": on_expiry and Answer(**on_expiry),
    }
    async with AsyncExitStack() as stack:
        stack.push_async_callback(lambda: resolved(store.close() if is_sync else store.aclose()))
        if engine == "agent-framework":
            from agent_framework import FileCheckpointStorage

            from redis_store.engines.agent_framework import AgentFrameworkAdapter

            storage = FileCheckpointStorage(Path(folder, "checkpoints"))
            adapter = AgentFrameworkAdapter(
                worker, "flow", agent_framework_flow(folder, stages), storage, **options
            )
        else:
            from langgraph.checkpoint.sqlite import SqliteSaver
            from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

            from redis_store.engines.langgraph import AsyncLangGraphAdapter, LangGraphAdapter

            path = f"{folder}/checkpoints.db"
            if is_sync:
                saver = stack.enter_context(SqliteSaver.from_conn_string(path))
            else:
                saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(path))
            kind = LangGraphAdapter if is_sync else AsyncLangGraphAdapter
            adapter = kind(worker, "flow", langgraph_flow(folder, stages).compile(saver), **options)

        def start(tenant, session):
            label = f"{tenant}/{session}"
            message = label if engine == "agent-framework" else {"label": label}
            return resolved(adapter.start(message, tenant_id=tenant, session_id=session))

        yield start, worker


def _trip_before_publishing(folder):
    from redis_store.inbox import publishing

    publish = publishing.publish
    publishing.publish = lambda *arguments: trip(folder, "publish") or publish(*arguments)


async def main(sessions, **settings):
    _trip_before_publishing(settings["folder"])
    async with hosting(**settings) as (start, worker):
        for session in sessions:
            await start(*session.split("/"))
        await resolved(worker.run_once())


if __name__ == "__main__":
    asyncio.run(main(**json.loads(sys.argv[1])))
