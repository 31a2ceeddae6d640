"""The web page on sample requests, with a worker that acts on the answers."""

import asyncio
from datetime import timedelta
from typing import Any

from redis_store import (
    AsyncInbox,
    AsyncRedisRequestStore,
    AsyncWorker,
    WorkflowPendingRequest,
    WorkflowRequest,
    WorkflowResponse,
)
from redis_store.cli import output
from redis_store.cli.services import web_support

_PLAN = """Move the orders table to the new database
1. Copy the table while the old one takes writes
2. Compare row counts and checksums
3. Switch the application over on Sunday at 02:00"""
_BUDGET = {
    "type": "object",
    "properties": {"amount": {"type": "number", "minimum": 0}},
    "required": ["amount"],
}
# Workflow, session, minutes to the deadline, request.
_SAMPLES: list[tuple[str, str, int, dict[str, Any]]] = [
    ("refunds", "order-17", 120, {
        "request_id": "refund", "form": "Boolean", "prompt": "Refund 120 EUR for order 17?",
        "payload": {"reason": "Arrived damaged", "item": "Desk lamp", "earlier refunds": 0},
    }),
    ("migrations", "orders-db", 4320, {
        "request_id": "plan", "form": "PlanReview", "prompt": _PLAN,
    }),
    ("support", "ticket-204", 8, {
        "request_id": "reply", "form": "Text",
        "prompt": "The customer asks when the lamp is back in stock. What should we say?",
    }),
    ("campaigns", "spring-sale", 1440, {
        "request_id": "budget", "form": "Json", "response_schema": _BUDGET,
        "prompt": 'Set the budget for the spring sale, such as {"amount": 5000}.',
    }),
    ("deployments", "release-42", 1, {
        "request_id": "deploy", "form": "Boolean", "prompt": "Deploy release 42 to production?",
    }),
]  # fmt: skip


def _worker(inbox: AsyncInbox) -> AsyncWorker:
    worker = AsyncWorker(inbox)

    async def resume(response: WorkflowResponse) -> None:
        output.say(f"{response.workflow_name}: {response.session_id} goes on with its answer")
        if response.request_id == "refund" and response.approved:
            follow_up = {"request_id": "note", "form": "Text", "prompt": "Refunded. Add a note?"}
            await inbox.publish(
                [WorkflowRequest.model_validate(follow_up)],
                session_id=response.session_id,
                workflow_name=response.workflow_name,
                run_id=response.response_run_id,
                expires_in=timedelta(hours=1),
            )

    async def give_up(request: WorkflowPendingRequest) -> None:
        output.say(f"{request.workflow_name}: {request.session_id} got no answer in time")

    for workflow, *_ in _SAMPLES:
        worker.on_answer(workflow)(resume)
        worker.on_expired(workflow)(give_up)
    return worker


async def serve(url: str, namespace: str, port: int, *, open_browser: bool) -> None:
    web = web_support()
    async with AsyncRedisRequestStore.from_url(url, namespace=namespace) as store:
        inbox = AsyncInbox(store).for_tenant("acme")
        worker = _worker(inbox)
        working = asyncio.create_task(worker.run())
        try:
            for workflow, session, minutes, request in _SAMPLES:
                await inbox.publish(
                    [WorkflowRequest(**request)],
                    session_id=session,
                    workflow_name=workflow,
                    expires_in=timedelta(minutes=minutes),
                )
            await web.serve_one_caller(inbox, "acme", "127.0.0.1", port, open_browser=open_browser)
        finally:
            worker.stop()
            await working
            await store.drop_namespace()
