"""Posts a workflow's reminders, answers and expiries to a URL. Needs the extra `http`."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from http.client import HTTPException
from typing import Any
from urllib import request as urllib
from urllib.parse import SplitResult, quote, unquote, urlsplit

from standardwebhooks import Webhook

from redis_store import (
    AsyncWorker,
    InvalidInputError,
    Reminder,
    Worker,
    WorkflowPendingRequest,
    WorkflowResponse,
    fields,
)
from redis_store.http import request_link, wire

__all__ = ["WebhookError", "post_webhooks"]

_SHORTEST_KEY = 24  # bytes, as Standard Webhooks asks


class WebhookError(Exception):
    """The receiver did not accept a message. It never holds the URL's path or password."""


def post_webhooks(
    worker: Worker | AsyncWorker,
    url: str,
    *,
    workflows: Iterable[str],
    secret: str,
    page_url: str | None = None,
    timeout: timedelta = timedelta(seconds=15),
) -> None:
    """Registers handlers that post each delivery of these workflows, signed, at least once.

    With `page_url`, the address of the web page, each message links to its request.
    """
    names = [] if isinstance(workflows, str) else list(dict.fromkeys(workflows))
    if not names:
        raise InvalidInputError("workflows: must be a list of at least one name")
    if not fields.check("timeout", fields.seconds, timeout):
        raise InvalidInputError("timeout: must be more than zero")
    page = fields.check_optional("page_url", _web_url, page_url)
    sender = _Sender(
        _Receiver(fields.check("url", _web_url, url), timeout.total_seconds()),
        Webhook(fields.check("secret", _key, secret)),
        page.geturl() if page else None,
    )
    for name in names:
        worker.on_reminder(name)(sender.post_reminder)
        worker.on_answer(name)(sender.post_answer)
        worker.on_expired(name)(sender.post_expiry)


def _web_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(fields.text(url).strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except ValueError:  # its text may quote a password
        pass
    raise ValueError("must be an http or https URL")


def _key(secret: str) -> bytes:
    encoded = fields.text(secret).strip().removeprefix("whsec_").rstrip("=")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise ValueError(
            f"must be {_SHORTEST_KEY} or more bytes in base64, as from `openssl rand -base64 32`"
        )
    return key


class _Receiver:
    def __init__(self, url: SplitResult, timeout: float) -> None:
        self._host, self._timeout = url.netloc.rpartition("@")[2], timeout
        path, query = (quote(part, safe="%/?:@!$&'()*+,;=") for part in (url.path, url.query))
        self._url = SplitResult(url.scheme, self._host, path, query, "").geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "redis-store"}
        if url.username is not None:
            login = unquote(f"{url.username}:{url.password or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        # Without a handler for redirects: only the operator chooses where messages go.
        self._opener = urllib.OpenerDirector()
        for handler in (urllib.ProxyHandler(), urllib.HTTPHandler(), urllib.HTTPSHandler()):
            self._opener.add_handler(handler)

    def post(self, body: str, headers: dict[str, str]) -> None:
        message = urllib.Request(self._url, body.encode(), self._headers | headers)
        try:
            with self._opener.open(message, timeout=self._timeout) as reply:
                status = reply.status
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise WebhookError(f"{self._host} did not answer: {cause!r:.200}") from None
        if not 200 <= status < 300:
            raise WebhookError(f"{self._host} answered with status {status}")


class _Sender:
    """A message's id is the same in each of its attempts, and differs from any other's."""

    def __init__(self, receiver: _Receiver, signer: Webhook, page_url: str | None) -> None:
        self._receiver, self._signer, self._page_url = receiver, signer, page_url

    def post_reminder(self, reminder: Reminder) -> None:
        request, details = reminder.request, {"number": reminder.number}
        at = reminder.due_at
        self._post("request.reminder", at, request, [at, reminder.number], details)

    def post_answer(self, response: WorkflowResponse) -> None:
        details = {"response": response}
        at, identity = response.responded_at, [response.approved, response.text, response.data]
        self._post("request.answered", at, response.request, [at, *identity], details)

    def post_expiry(self, request: WorkflowPendingRequest) -> None:
        at = request.expires_at or datetime.now(UTC)
        self._post("request.expired", at, request, [request.run_id], {})

    def _post(
        self,
        kind: str,
        at: datetime,
        request: WorkflowPendingRequest,
        identity: list[Any],
        details: dict[str, Any],
    ) -> None:
        whole = [kind, request.tenant_id, request.session_id, request.request_id, *identity]
        message_id = f"msg_{sha256(fields.canonical_json(whole)).hexdigest()[:32]}"
        data = {
            "tenantId": request.tenant_id,
            "url": self._page_url and request_link(self._page_url, request),
            "request": request,
            **details,
        }
        body = wire.dump({"type": kind, "timestamp": at, "data": data}).decode()
        now = datetime.now(UTC)
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        self._receiver.post(body, headers)
