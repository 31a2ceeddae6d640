"""One run of a worker: what is due in which partition, and sleeping until something is."""

import asyncio
import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from time import monotonic
from typing import Any, Self

from redis_store import fields
from redis_store.commands import worker as scripts
from redis_store.commands.script import Call, RefusedError
from redis_store.errors import StoreError, StoreUnavailableError
from redis_store.formats.codes import Kind, News
from redis_store.formats.keys import Keyspace, Partition
from redis_store.formats.runs import new_response_run_id
from redis_store.store.backend import Backend
from redis_store.store.leases import Lease
from redis_store.transport.client import raise_first
from redis_store.transport.requests import Request
from redis_store.transport.runtime import Mailbox
from redis_store.transport.subscriber import ANYTHING
from redis_store.worker.attempts import Attempt, Handler
from redis_store.worker.policy import LONGEST_BACKOFF, Policy
from redis_store.worker.supervisor import Supervisor

log = logging.getLogger("redis_store.worker")

Handlers = dict[bytes, Handler]  # by their kind and workflow
NUDGE = b"."  # wakes the loop without news from the server
_RETRY = 0.25  # seconds until a partition that failed is tried again
_COMPLAINT_GAP = 30
_SMALLEST_CLAIM, _LARGEST_CLAIM = 16, 32


@dataclass
class Schedule:
    """When a partition next needs each duty, on the monotonic clock."""

    sweep_at: float = 0
    claim_at: float = math.inf
    suspect_at: float = math.inf
    retain_at: float = 0
    unsettled_claim: tuple[Request, bytes] | None = None
    """With its token. Sent again, it returns the deliveries that it may have leased."""


class Scheduler:
    def __init__(
        self,
        backend: Backend,
        keyspace: Keyspace,
        policy: Policy,
        handlers: Handlers,
        mailbox: Mailbox[bytes],
        failures: list[BaseException] | None,
    ) -> None:
        self._backend, self._client, self._policy = backend, backend.client, policy
        self._handlers, self._mailbox = handlers, mailbox
        self._id = os.urandom(8).hex()
        self._poll = policy.poll_interval.total_seconds()
        # A third of the places: the server then claims and finishes while handlers run.
        self._most_per_claim = min(
            max(-(-policy.concurrency // 3), _SMALLEST_CLAIM), _LARGEST_CLAIM
        )
        self._follow(keyspace)
        self._complained_at = -math.inf
        self._supervisor = Supervisor(backend, policy, lambda: mailbox.put(NUDGE), failures)
        self.started = 0

    def _follow(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._schedules = {partition: Schedule() for partition in keyspace.partitions}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        await self._supervisor.close(interrupt=isinstance(error, asyncio.CancelledError))

    async def work(self, is_stopping: Callable[[], bool]) -> None:
        """Works until told to stop, and outlasts any outage."""
        try:
            while not is_stopping():
                if self._client.is_closed:
                    raise StoreError("the store was closed while its worker ran")
                await self._turn()
                await self._rest()
        finally:
            await self._leave()

    async def _turn(self) -> None:
        """Does one step of all that is due. A failing partition is put off; the others go on."""
        for duty in (self._sweep_due, self._claim, self._retain):
            try:
                await duty(0)
            except StoreError as failure:
                if monotonic() > self._complained_at + _COMPLAINT_GAP:
                    self._complained_at = monotonic()
                    log.warning("the worker keeps trying: %s", failure)
            if (current := self._backend.keyspace) and current is not self._keyspace:
                self._follow(current)

    async def _rest(self) -> None:
        """Sleeps until a duty is due, a handler ends or the server has news."""
        schedules = self._schedules.values()
        soonest = min(min(schedule.sweep_at, schedule.retain_at) for schedule in schedules)
        if self._free_places():
            takes_suspect = not self._supervisor.has_suspect
            soonest = min(soonest, *(_claim_time(s, takes_suspect) for s in schedules))
        first = await self._mailbox.get(max(soonest - monotonic(), 0))
        now = monotonic()
        for message in {first, *self._mailbox.drain()} - {None, NUDGE}:
            if message == ANYTHING:
                for schedule in schedules:
                    schedule.sweep_at = now
                self._supervisor.check_leases()  # a revocation may have been missed too
            elif message and (partition := self._keyspace.by_prefix.get(message[1:])):
                self._hear(message[:1], self._schedules[partition], now)

    def _hear(self, news: bytes, schedule: Schedule, now: float) -> None:
        if news == News.SWEEP:
            schedule.sweep_at = now
        elif news == News.CLAIM:
            schedule.claim_at = min(schedule.claim_at, now)
        elif self._supervisor.busy:
            self._supervisor.check_leases()

    async def catch_up(self, is_stopping: Callable[[], bool]) -> None:
        """Works until nothing is due. Unlike `work`, it raises when no server answers."""
        supervisor, is_swept = self._supervisor, False
        while not is_stopping():
            # A handler may have published anywhere, so the last round looks at every partition.
            is_last = not (is_swept or supervisor.busy or self._claimable())
            await self._sweep(
                self._keyspace.partitions if is_last else self._due("sweep_at"), 0, None
            )
            was_busy, started = supervisor.busy, await self._claim(None)
            is_swept = (is_swept or is_last) and not (was_busy or started)
            if supervisor.busy and not (self._free_places() and self._claimable()):
                await self._mailbox.get(self._poll)
                self._mailbox.drain()
            elif is_swept and not (self._due("sweep_at") or self._claimable()):
                break
        while not is_stopping() and self._due("retain_at"):
            await self._retain(None)

    async def _leave(self) -> None:
        """Tells other workers not to count on this one's handlers any more."""
        if any(not handler.startswith(Kind.ANSWER) for handler in list(self._handlers)):
            with suppress(StoreError):  # then they notice by themselves, three polls later
                await self._sweep(self._keyspace.partitions, 0, 0)

    def _due(self, duty: str) -> list[Partition]:
        now = monotonic()
        return [p for p, schedule in self._schedules.items() if getattr(schedule, duty) <= now]

    def _claimable(self) -> list[Partition]:
        """Longest waiting first."""
        now, takes_suspect = monotonic(), not self._supervisor.has_suspect
        times = {p: _claim_time(s, takes_suspect) for p, s in self._schedules.items()}
        return sorted((p for p, time in times.items() if time <= now), key=times.__getitem__)

    def _free_places(self) -> int:
        return max(self._policy.concurrency - self._supervisor.busy, 0)

    async def _run(
        self, duty: str, calls: list[Call[Any]], retry_for: float | None
    ) -> list[tuple[Schedule, Any]]:
        """The replies of the partitions that answer. The others are tried again soon."""
        if not calls:
            return []
        schedules = [self._schedules[call.partition] for call in calls]
        try:
            replies = await self._client.available([*map(self._client.request, calls)], retry_for)
        except RefusedError as refusal:
            replies = [refusal] * len(calls)
        finally:
            for schedule in schedules:
                setattr(schedule, duty, monotonic() + _RETRY)
        if any(isinstance(reply, RefusedError) for reply in replies):
            await self._backend.register(calls[0].partition)
        pairs = zip(schedules, replies, strict=True)
        return [(schedule, reply) for schedule, reply in pairs if not isinstance(reply, StoreError)]

    async def _sweep_due(self, retry_for: float) -> None:
        lifetime = 3 * fields.micros(self._policy.poll_interval)
        await self._sweep(self._due("sweep_at"), lifetime, retry_for)

    async def _sweep(
        self, partitions: list[Partition], lifetime: int, retry_for: float | None
    ) -> None:
        handlers = list(self._handlers)
        calls = [scripts.sweep(p, p.record, self._id, lifetime, handlers) for p in partitions]
        # Within the lease, so that one taken just after this sweep is seen before it can lapse.
        poll = min(self._poll, self._policy.lease.total_seconds())
        for schedule, (sweep_in, ready_in) in await self._run("sweep_at", calls, retry_for):
            now = monotonic()
            schedule.sweep_at = now + min(sweep_in / 1e6, poll)
            schedule.claim_at = min(schedule.claim_at, now + ready_in.usual / 1e6)
            schedule.suspect_at = min(schedule.suspect_at, now + ready_in.suspect / 1e6)

    async def _retain(self, retry_for: float | None) -> None:
        policy = self._policy
        retention = timedelta.max if policy.retention is None else policy.retention
        micros = fields.retention_micros(retention)
        calls = [
            scripts.retain(p, micros, policy.is_retention_given) for p in self._due("retain_at")
        ]
        pause = min(max(micros / 2e6, _RETRY), 60)
        for schedule, more in await self._run("retain_at", calls, retry_for):
            schedule.retain_at = monotonic() + (0 if more else pause)

    async def _claim(self, retry_for: float | None) -> int:
        """Shares the free places among the partitions that have waited longest."""
        free, due = self._free_places(), self._claimable()
        for partition in filter(self._client.servers.hangs, due[:]):
            self._put_off_claims(self._schedules[partition])
            due.remove(partition)
        if not (due := due[:free]):
            return 0
        suspects = [] if self._supervisor.has_suspect else self._due("suspect_at")
        chosen = next((partition for partition in due if partition in suspects), None)
        claims = [
            self._schedules[p].unsettled_claim or self._new_claim(p, free // len(due), p is chosen)
            for p in due
        ]
        replies = await self._client.each([request for request, _ in claims], retry_for)
        before = self.started
        for partition, claim, reply in zip(due, claims, replies, strict=True):
            schedule = self._schedules[partition]
            schedule.unsettled_claim = claim if isinstance(reply, StoreUnavailableError) else None
            if isinstance(reply, StoreError):
                self._put_off_claims(schedule)
                continue
            schedule.claim_at, schedule.suspect_at = (monotonic() + t / 1e6 for t in reply.ready_in)
            for claimed in reply.claimed:
                self._start(claimed, claim[1])
        raise_first(replies)
        return self.started - before

    def _put_off_claims(self, schedule: Schedule) -> None:
        schedule.claim_at = schedule.suspect_at = monotonic() + _RETRY

    def _new_claim(
        self, partition: Partition, places: int, takes_suspect: bool
    ) -> tuple[Request, bytes]:
        policy, token, limit = self._policy, os.urandom(8), min(places, self._most_per_claim)
        call = scripts.claim(
            partition,
            token=token,
            limit=limit,
            takes_suspect=takes_suspect,
            duration=fields.micros(policy.lease),
            max_attempts=policy.max_attempts,
            backoff=b"%d" % fields.retention_micros(policy.backoff),
            longest_backoff=fields.retention_micros(max(LONGEST_BACKOFF, policy.backoff)),
            run_id_stem=new_response_run_id()[:-1],
            handlers=list(self._handlers),
        )
        return self._client.request(call), token

    def _start(self, claim: scripts.Claim, token: bytes) -> None:
        if claim.tenant_name is None:  # its lease lapses, and it comes again
            log.warning("a delivery's tenant is not registered: run repair")
            return
        lease = Lease(self._keyspace.tenant(claim.tenant_name), claim.lease, token)
        self._supervisor.start(Attempt(claim, lease, self._handlers[claim.handler]))
        self.started += 1


def _claim_time(schedule: Schedule, takes_suspect: bool) -> float:
    return min(schedule.claim_at, schedule.suspect_at) if takes_suspect else schedule.claim_at
