"""LangGraph."""

import copy
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.types import ERROR, RESUME
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel
from langgraph.types import Command, PregelTask, StateSnapshot

from redis_store import AsyncWorker, InvalidInputError, Worker
from redis_store.blocking import blocking
from redis_store.engines.adapter import (
    Adapter,
    AdapterOptions,
    Engine,
    Halt,
    Resumption,
    Session,
    resolved,
)
from redis_store.engines.questions import Pause, as_json, content_of, digest, pause

Graph = Pregel[Any, Any, Any, Any]


def thread_config(tenant_id: str, workflow_name: str, session_id: str) -> RunnableConfig:
    """The config of a session's thread, for `graph.get_state`. No two tenants share a thread."""
    thread_id = json.dumps([tenant_id, workflow_name, session_id])
    return {"configurable": {"thread_id": thread_id}}


class AsyncLangGraphAdapter(Adapter):
    """Registers a graph's handlers on an AsyncWorker. The graph needs an async checkpointer."""

    def __init__(
        self,
        worker: AsyncWorker,
        workflow_name: str,
        graph: Graph,
        **options: Unpack[AdapterOptions],
    ) -> None:
        if not isinstance(worker, AsyncWorker):
            raise InvalidInputError("worker: must be an AsyncWorker; or use LangGraphAdapter")
        graph = _forgetting_failed_resumes(graph)
        super().__init__(
            _LangGraph(graph.ainvoke, graph.aget_state), worker, workflow_name, **options
        )


class LangGraphAdapter:
    """Registers a graph's handlers on a Worker. The graph needs a checkpointer."""

    def __init__(
        self, worker: Worker, workflow_name: str, graph: Graph, **options: Unpack[AdapterOptions]
    ) -> None:
        if not isinstance(worker, Worker):
            raise InvalidInputError("worker: must be a Worker; or use AsyncLangGraphAdapter")
        graph = _forgetting_failed_resumes(graph)
        self._async = Adapter(
            _LangGraph(graph.invoke, graph.get_state), worker, workflow_name, **options
        )

    start = blocking(Adapter.start)


def _forgetting_failed_resumes(graph: Graph) -> Graph:
    """A node that raises would keep its answer while its interrupt still shows as pending.

    The next attempt would then answer the node's following interrupt, which nobody has seen.
    """
    if not isinstance(graph.checkpointer, BaseCheckpointSaver):
        raise InvalidInputError("graph: must be compiled with a checkpointer")

    def filtered(put: Callable[..., Any]) -> Callable[..., Any]:
        def put_writes(
            config: RunnableConfig,
            writes: Sequence[tuple[str, Any]],
            task_id: str,
            task_path: str = "",
        ) -> Any:
            if any(channel == ERROR for channel, _ in writes):
                writes = [write for write in writes if write[0] != RESUME]
            return put(config, writes, task_id, task_path)

        return put_writes

    saver: Any = copy.copy(graph.checkpointer)
    saver.put_writes, saver.aput_writes = filtered(saver.put_writes), filtered(saver.aput_writes)
    return graph.copy({"checkpointer": saver})


class _LangGraph(Engine):
    def __init__(self, invoke: Callable[..., Any], get_state: Callable[..., Any]) -> None:
        self._invoke, self._get_state = invoke, get_state

    async def begin(self, session: Session, message: Any) -> Halt:
        state = await self._state(session)
        if state.created_at is None:  # new input would drop the interrupts of a paused thread
            state = await self._run(session, message)
        return await self._halt(session, state)

    async def resume(self, session: Session, resumption: Resumption) -> Halt:
        state = await self._state(session)
        if state.created_at is None:
            raise LookupError("the checkpointer does not know this session: is it shared?")
        if _asked(state, resumption):
            # Resuming runs the node again, and it may ask something else by now. See that first.
            state = await self._run(session, None)
        if waiting := _asked(state, resumption):
            value = resumption.answer.value_for(waiting.request.form)
            state = await self._run(session, Command(resume={waiting.key: value}))
        return await self._halt(session, state)

    async def _state(self, session: Session) -> StateSnapshot:
        state: StateSnapshot = await resolved(
            self._get_state(thread_config(*session), subgraphs=True)
        )
        return state

    async def _run(self, session: Session, message: Any) -> StateSnapshot:
        observer = _Interrupts()
        config = thread_config(*session)
        config["callbacks"] = [observer]
        await resolved(self._invoke(message, config, durability="sync"))
        if any(len(questions) > 1 for questions in observer.by_id.values()):
            raise InvalidInputError(
                "graph: one node asks several questions at once, and LangGraph could give the "
                "answer to the wrong one; give each its own task, such as one Send a tool call"
            )
        return await self._state(session)

    async def _halt(self, session: Session, state: StateSnapshot) -> Halt:
        """Runs on where an earlier attempt ended between pauses, and past static breakpoints."""
        while _has_work(state):
            before, state = _position(state), await self._run(session, None)
            if _position(state) == before:
                raise RuntimeError("the graph neither asks, nor finishes, nor moves on")
        return _halted(state)


class _Interrupts(BaseCallbackHandler):
    """Sees every interrupt of a run. The state keeps only one of those that share an id."""

    run_inline = True

    def __init__(self) -> None:
        self.by_id: defaultdict[str, set[str]] = defaultdict(set)

    def on_chain_error(self, error: BaseException, **_: Any) -> None:
        for asked in error.args[0] if isinstance(error, GraphInterrupt) else ():
            self.by_id[asked.id].add(digest(as_json(asked.value)))

    on_tool_error = on_chain_error


def _unfinished(state: StateSnapshot) -> Iterator[PregelTask]:
    """The innermost tasks, since a parent's copy of a subgraph's interrupt can be out of date."""
    for task in state.tasks:
        if task.result is None:
            inner = list(_unfinished(task.state)) if isinstance(task.state, StateSnapshot) else []
            yield from inner or [task]


def _position(state: StateSnapshot) -> object:
    return state.config, [(task.id, bool(task.interrupts)) for task in _unfinished(state)]


def _asked(state: StateSnapshot, resumption: Resumption) -> Pause | None:
    return _halted(state).pause_for(resumption.request_id)


def _has_work(state: StateSnapshot) -> bool:
    waiting = [bool(task.interrupts) for task in _unfinished(state)]
    return bool(state.tasks) and not (waiting and all(waiting))


def _halted(state: StateSnapshot) -> Halt:
    pauses = {
        asked.id: pause(asked.id, "", port_id=task.name, **content_of(asked.value, schema))
        for task in _unfinished(state)
        for asked in task.interrupts
        for schema in [asked.response_schema if isinstance(asked.response_schema, dict) else None]
    }
    return Halt(list(pauses.values()), state.config["configurable"].get("checkpoint_id"))
