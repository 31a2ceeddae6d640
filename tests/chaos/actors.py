"""The processes. Each writes down what it was told, a line at a time, so SIGKILL loses none."""

import json
import logging
import os
import random
import signal
import sys
import time
from contextlib import suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from uuid import uuid4

from redis_store import (
    AlreadyAnsweredError,
    Inbox,
    RedisRequestStore,
    RequestExpiredError,
    StoreFullError,
    StoreUnavailableError,
    UnknownRunError,
    Worker,
    WorkflowRequest,
)

TENANTS = [f"tenant-{n}" for n in range(6)]
WORKFLOW = "chaos"
LEASE = timedelta(seconds=1)


def open_inbox(url, min_replicas):
    while True:
        with suppress(StoreUnavailableError):
            return Inbox(RedisRequestStore.from_url(url, min_replicas=min_replicas, timeout=1))
        time.sleep(0.1)


class Actor:
    def __init__(self, url, min_replicas, folder, seed):
        self.inbox, self.random = open_inbox(url, int(min_replicas)), random.Random(seed)
        self.name, self.is_stopping = seed, False
        self._journal = os.open(
            Path(folder, f"{seed}.jsonl"), os.O_CREAT | os.O_WRONLY | os.O_APPEND
        )

    def note(self, event, tenant, item, **details):
        line = {"event": event, "key": [tenant, item.session_id, item.request_id], **details}
        os.write(self._journal, f"{json.dumps(line | {'at': time.monotonic()})}\n".encode())

    def publisher(self):
        for number in count():
            if self.is_stopping:
                return
            tenant = self.random.choice(TENANTS)
            requests = [
                WorkflowRequest(request_id=name, form="Text", prompt=tenant) for name in "ab"
            ]
            with suppress(StoreUnavailableError, StoreFullError):
                for pending in self.inbox.for_tenant(tenant).publish(
                    requests,
                    session_id=f"{self.name}-{number}",
                    workflow_name=WORKFLOW,
                    expires_in=timedelta(seconds=self.random.uniform(0.01, 0.4)),
                ):
                    self.note("published", tenant, pending)
            time.sleep(0.02)

    def responder(self):
        while not self.is_stopping:
            tenant = self.random.choice(TENANTS)
            with suppress(StoreUnavailableError, StoreFullError):
                for pending in self.inbox.for_tenant(tenant).list(take=5):
                    self.note("listed", tenant, pending, prompt=pending.prompt)
                    time.sleep(self.random.uniform(0, 0.02))  # so that answers race deadlines
                    self._respond(tenant, pending)
            time.sleep(0.005)

    def _respond(self, tenant, pending):
        text = f"{tenant} {uuid4()}"
        try:
            self.inbox.for_tenant(tenant).respond(pending.run_id, pending.request_id, text=text)
        except RequestExpiredError:
            self.note("refused as expired", tenant, pending)
        except (AlreadyAnsweredError, UnknownRunError) as refusal:
            self.note("refused", tenant, pending, reason=type(refusal).__name__)
        else:
            self.note("accepted", tenant, pending, text=text)

    def worker(self):
        worker = Worker(
            self.inbox, lease=LEASE, max_attempts=1000, backoff=timedelta(milliseconds=20),
            poll_interval=timedelta(seconds=0.5), retention=None,
        )  # fmt: skip

        @worker.on_answer(WORKFLOW)
        @worker.on_expired(WORKFLOW)
        def handle(item):
            attempt = {
                "attempt": uuid4().hex,
                "worker": self.name,
                "text": getattr(item, "text", None),
            }
            self.note("handler began", item.tenant_id, item, **attempt)
            time.sleep(self.random.uniform(0, 0.03))
            self.note("handler ended", item.tenant_id, item, **attempt)

        signal.signal(signal.SIGTERM, lambda *_: worker.stop())
        worker.run()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    role, *arguments = sys.argv[1:]
    actor = Actor(*arguments)
    signal.signal(signal.SIGTERM, lambda *_: setattr(actor, "is_stopping", True))
    getattr(actor, role)()
