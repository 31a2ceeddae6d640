"""The commands for one tenant's requests and deliveries."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

import click

from redis_store import (
    Inbox,
    InvalidAnswerError,
    UnknownRequestError,
    WorkflowPendingRequest,
    WorkflowRequest,
    WorkflowResponse,
    fields,
)
from redis_store.cli import output
from redis_store.cli.settings import (
    confirm,
    connection_options,
    duration,
    json_option,
    json_text,
    open_inbox,
    tenant,
    yes_option,
)

_session = click.argument("session")
_request = click.argument("request_id", metavar="REQUEST")
_take = click.option("--take", default=50, show_default=True, help="How many, up to 200.")
_skip = click.option("--skip", default=0, help="How many to pass over.")
_after = click.option("--after", metavar="CURSOR", help="Continue behind this cursor.")


def _with_cursor(request: WorkflowPendingRequest) -> dict[str, Any]:
    return {**vars(request), "cursor": request.cursor}


@click.command("list")
@click.option("--state", default="pending", show_default=True, help="pending, answered or all.")
@click.option("--workflow", "workflow_name", help="Only this workflow's requests.")
@_take
@_skip
@_after
@json_option
@connection_options
def list_requests(as_json: bool, **query: Any) -> None:
    """List the open requests, oldest first."""
    inbox = open_inbox()
    found = inbox.list(**query)
    if as_json:
        return output.print_json([_with_cursor(request) for request in found])
    if found:
        output.print_table(
            ["session", "request", "workflow", "form", "age", "left", "prompt"],
            (
                [
                    r.session_id,
                    r.request_id,
                    r.workflow_name,
                    r.form,
                    output.age(r.requested_at),
                    "answered" if r.answered else output.time_left(r.expires_at),
                    r.prompt or "",
                ]
                for r in found
            ),
        )
    total = inbox.count(**query)
    query |= {"after": found[-1].cursor if found else None, "skip": 0, "take": 1}
    has_more = found and inbox.list(**query)
    more = f"; for more: --after={found[-1].cursor}" if has_more else ""
    return output.say(f"{len(found):,} of {output.counted(total, 'request')}{more}", err=True)


def _answer_fields(response: WorkflowResponse) -> dict[str, Any]:
    return {
        "answered": f"{output.age(response.responded_at)} ago",
        "by": response.responded_by,
        "approved": response.approved,
        "text": response.text,
        "data": response.data,
        "delivery": response.status.value,
    }


@click.command()
@_session
@_request
@json_option
@connection_options
def show(session: str, request_id: str, as_json: bool) -> None:
    """Show a request in full, with its answer."""
    inbox = open_inbox()
    request = inbox.get(session, request_id)
    response = (
        inbox.get_response(session, request_id)
        if request
        else _settled_answer(inbox, session, request_id)
    )
    if as_json:
        return output.print_json(
            {"request": request and _with_cursor(request), "response": response}
        )
    values: dict[str, Any] = {"session": session, "request": request_id}
    if request:
        values |= {
            "workflow": request.workflow_name,
            "run": str(request.run_id),
            "form": request.form.value,
            "asked": f"{output.age(request.requested_at)} ago",
            "time left": request.expires_at and output.time_left(request.expires_at),
            "prompt": request.prompt,
            "payload": request.payload,
            "schema": request.response_schema,
        }
    return output.print_fields(values | (_answer_fields(response) if response else {}))


@click.command()
@click.argument("prompt")
@click.option("--workflow", default="manual", show_default=True, help="Whose handlers hear of it.")
@click.option("--session", help="[default: a new one]")
@click.option("--request", "request_id", default="request", show_default=True, help="Its id.")
@click.option(
    "--form", help="boolean, text, json or plan-review. [default: json with --schema, else boolean]"
)
@click.option("--payload", type=json_text, metavar="JSON", help="Shown beside the prompt.")
@click.option(
    "--schema", "response_schema", type=json_text, metavar="JSON", help="For Json answers."
)
@click.option("--expires-in", type=duration, help="Such as 90s, 2h or 30d.")
@click.option("--deliver/--no-deliver", default=True, help="Whether a worker is told the outcome.")
@json_option
@connection_options
def publish(
    workflow: str,
    session: str | None,
    expires_in: timedelta | None,
    deliver: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Ask something."""
    if not asked["prompt"].strip():
        raise click.UsageError("the prompt is blank")
    form = asked["form"] or ("Boolean" if asked["response_schema"] is None else "Json")
    asked["form"] = re.sub("[-_ ]", "", form)
    request = fields.check("", WorkflowRequest.model_validate, asked)
    [pending] = open_inbox().publish(
        [request],
        session_id=uuid4().hex[:12] if session is None else session,
        workflow_name=workflow,
        expires_in=expires_in,
        deliver=deliver,
    )
    text = f"Published request {pending.request_id} in session {pending.session_id}."
    output.report(_with_cursor(pending), text, as_json)


def _settled_answer(inbox: Inbox, session: str, request_id: str) -> WorkflowResponse:
    """The answer of a request that is no longer open. Without one, `wait` raises the reason."""
    try:
        return inbox.wait(session, request_id, 0)
    except UnknownRequestError as error:
        raise UnknownRequestError(
            f"{error} in session {session!r} of tenant {tenant()!r}"
        ) from None


def _run_to_answer(inbox: Inbox, session_or_run: str, request_id: str) -> UUID:
    if head := inbox.get(session_or_run, request_id):
        return head.run_id
    with suppress(ValueError):
        if run := inbox.store.get_run(session_or_run):
            return run.run_id
    return _settled_answer(inbox, session_or_run, request_id).source_run_id


@click.command()
@click.argument("session_or_run")
@_request
@click.option("--approve", is_flag=True, help="For Boolean and PlanReview.")
@click.option("--reject", is_flag=True, help="For Boolean, and for PlanReview with --text.")
@click.option("--text", help="For Text, or a revision or comment.")
@click.option("--data", type=json_text, metavar="JSON", help="For Json.")
@click.option("--by", "responded_by", envvar=["USER", "USERNAME"], help="[default: your login]")
@json_option
@connection_options
def respond(
    session_or_run: str, request_id: str, approve: bool, reject: bool, as_json: bool, **answer: Any
) -> None:
    """Answer a request."""
    if approve and reject:
        raise click.UsageError("give --approve or --reject, not both")
    inbox = open_inbox()
    run_id = _run_to_answer(inbox, session_or_run, request_id)
    try:
        approved = approve if approve or reject else None
        response = inbox.respond(run_id, request_id, approved=approved, **answer)
    except InvalidAnswerError as error:
        flags = re.sub("^approved", "approve or --reject", str(error))
        raise InvalidAnswerError(f"--{flags}") from None
    output.report(
        response, f"Answered. The workflow goes on as run {response.response_run_id}.", as_json
    )


@click.command()
@_session
@yes_option
@json_option
@connection_options
def cancel(session: str, yes: bool, as_json: bool) -> None:
    """End a session's runs and drop its queued deliveries."""
    inbox = open_inbox()
    confirm(f"Cancel session {session!r}?", yes)
    count = inbox.cancel(session)
    output.report({"runs": count}, f"Cancelled {output.counted(count, 'run')}.", as_json)


@click.command()
@_after
@click.option("--quiet-for", type=duration, help="End after so long without a change.")
@json_option
@connection_options
def watch(after: str | None, quiet_for: timedelta | None, as_json: bool) -> None:
    """Print changes as they happen, one a line."""
    timeout = None if quiet_for is None else quiet_for.total_seconds()
    for change in open_inbox().watch(after=after, timeout=timeout):
        text = f"{change.kind:<10} {change.session_id or '-'}  {change.request_id or '-'}"
        output.report(change, text, as_json)


@click.command()
@_take
@_skip
@_after
@json_option
@connection_options
def failed(as_json: bool, **window: Any) -> None:
    """List the deliveries that used up their attempts."""
    found = open_inbox().list_failed(**window)
    if as_json or not found:
        return output.report(found, "No failed deliveries.", as_json)
    return output.print_table(
        ["session", "request", "workflow", "kind", "attempts", "age", "last error"],
        (
            [
                *(f.session_id, f.request_id, f.workflow_name, f.kind, f.attempts),
                *(output.age(f.failed_at), f.last_error),
            ]
            for f in found
        ),
    )


def _report_resolved(was_found: bool, request_id: str, outcome: str, as_json: bool) -> None:
    if not was_found:
        raise UnknownRequestError(f"request {request_id!r} has no failed delivery")
    output.report({outcome: True}, f"The delivery is {outcome}.", as_json)


@click.command()
@_session
@_request
@json_option
@connection_options
def retry(session: str, request_id: str, as_json: bool) -> None:
    """Start a failed delivery again."""
    _report_resolved(open_inbox().retry(session, request_id), request_id, "queued", as_json)


@click.command()
@_session
@_request
@yes_option
@json_option
@connection_options
def discard(session: str, request_id: str, yes: bool, as_json: bool) -> None:
    """Drop a failed delivery for good."""
    inbox = open_inbox()
    confirm(f"Drop the failed delivery of request {request_id!r}?", yes)
    _report_resolved(inbox.discard(session, request_id), request_id, "discarded", as_json)


COMMANDS = [list_requests, show, publish, respond, cancel, watch, failed, retry, discard]
