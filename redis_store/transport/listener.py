"""One subscription to a channel, shared by everyone in the process who waits on it."""

import logging
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from redis_store.storage.keys import SLOTS, TENANT_WIDTH
from redis_store.transport.link import Link
from redis_store.transport.runtime import Mailbox, Task
from redis_store.transport.wires import Wire, pack

log = logging.getLogger("redis_store")

ANYTHING = b""  # the topic of all messages, and the message that says some may have been missed
_QUIET = 10.0  # seconds before the connection is probed, or given up if nobody listens


class Listener:
    def __init__(self, link: Link, channel: bytes) -> None:
        self._link, self._channel = link, channel
        self._mailboxes: dict[bytes, set[Mailbox[bytes]]] = {}
        self._lock = threading.Lock()
        self._used_at = monotonic()
        self._task: Task | None = None
        self._wire: Wire | None = None
        self._stop: Mailbox[bool] = link.runtime.mailbox()
        self._is_closed = False

    @contextmanager
    def subscribe(self, topic: bytes, mailbox: Mailbox[bytes]) -> Iterator[None]:
        """The topic is ANYTHING, a tenant's fingerprint, or a whole message."""
        with self._lock:
            self._mailboxes.setdefault(topic, set()).add(mailbox)
            if self._task is None:
                self._task = self._link.runtime.spawn(self._run(), "redis-store-listener")
        try:
            yield
        finally:
            with self._lock:
                self._used_at = monotonic()
                self._mailboxes[topic].discard(mailbox)
                if not self._mailboxes[topic]:
                    del self._mailboxes[topic]

    def _tell(self, message: bytes) -> None:
        with self._lock:
            topics = {ANYTHING, message[:TENANT_WIDTH], message} if message else self._mailboxes
            for topic in topics:
                for mailbox in self._mailboxes.get(topic, ()):
                    mailbox.put(message)

    def _is_needed(self) -> bool:
        with self._lock:
            if self._is_closed or not (self._mailboxes or monotonic() < self._used_at + _QUIET):
                self._task = None
            return self._task is not None

    async def _run(self) -> None:
        servers, pause = self._link.servers, 0.05
        while self._is_needed():
            # Any node of a cluster hears every message.
            wire = self._wire = servers.wire(servers.address(random.randrange(SLOTS)))
            try:
                [reply] = await wire.exchange([pack(("SUBSCRIBE", self._channel))])
                if isinstance(reply, Exception):
                    log.warning("cannot subscribe to wake-ups, so polling instead: %s", reply)
                    pause = 60
                else:
                    pause = 0.05
                    await self._listen(wire)
                    return
            except Exception as error:  # closing a socket under its reader can raise anything
                log.debug("lost the subscription to wake-ups: %s", error)
            finally:
                await wire.close()
            await self._stop.get(pause)
            pause = min(pause * 2, 1)

    async def _listen(self, wire: Wire) -> None:
        self._tell(ANYTHING)
        while self._is_needed():
            message = await wire.receive(_QUIET)
            if message is None and not self._is_closed:
                [message] = await wire.exchange([pack(("PING",))])
            if message and message[0] == b"message":
                self._tell(message[2])

    async def close(self) -> None:
        self._is_closed = True
        self._tell(ANYTHING)  # so that waiters notice
        if task := self._task:
            self._stop.put(True)
            task.cancel()
            if self._wire:
                await self._wire.close()
            await task.join()
