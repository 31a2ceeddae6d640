"""Confirming that a server's replicas, and perhaps its disk, have a write."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

from redis.exceptions import NoScriptError, RedisError

from redis_store.commands.namespace import fence
from redis_store.errors import ConfigurationError, NotConfirmedError, StoreError
from redis_store.formats.keys import Partition
from redis_store.transport.connections import Channel, pack
from redis_store.transport.failures import Remedy, remedy
from redis_store.transport.requests import Request
from redis_store.transport.sources import Address
from redis_store.transport.topology import Replicas, Topology

Send = Callable[[bytes, int], Awaitable[list[Any]]]

_INFO, _COUNT_REPLICAS = pack(("INFO", "replication")), pack(("WAIT", "0", "1"))
_RESPONSIVE = re.compile(rb"state=online,offset=\d+,lag=[01]\b")
_NO_REPLICAS = Replicas()
_PROBE_GAP = 1.0  # seconds. A probe travels with a write: with every one, once replicas are seen
_VIEW_LAG = 2.0  # seconds in which a topology learns that a replica is back, or has been promoted
_SLICE_MS = 250  # of a WAIT, after which the topology is asked whether it is still needed


class Policy(NamedTuple):
    """`min_replicas` None waits for every replica that could be promoted; a number for at least
    so many too; and 0 for none."""

    min_replicas: int | None
    fsync: bool
    timeout: float


class Durability:
    """Of one primary."""

    def __init__(
        self,
        policy: Policy,
        topology: Topology,
        address: Address | None,
        partition: Partition,
        send_aside: Send,
    ) -> None:
        """`send_aside` carries no writes. Where INFO is refused, WAIT must count the replicas, and
        it counts only those that have its connection's last write."""
        self._send_aside = send_aside
        self._policy, self._topology, self._address = policy, topology, address
        self.partition = partition
        """One that the server holds."""
        self._online = self._responsive = 0
        self._seen_first, self._seen_first_until = 0, 0.0
        self._probe, self._wait_error = _INFO, ""
        self._probe_at = float("inf") if policy.min_replicas == 0 else 0.0
        self._knows_fence = False

    def replicas_needed(self) -> int:
        """WAIT cannot name replicas, so it must count every one that might answer.

        One that is back counts at once, while the topology's view may still have it down. If it
        then leaves, it may have been promoted, so it counts until the view has caught up.
        """
        if self._policy.min_replicas == 0:
            return 0
        view = self._view()
        return max(
            self._policy.min_replicas or 0,
            view.promotable if self._topology.is_fresh() else view.listed,
            self._attached(view),
            self._seen_first if monotonic() < self._seen_first_until else 0,
        )

    def _view(self) -> Replicas:
        """A server that is no longer a primary has lost a replica, which never confirms."""
        return self._topology.replicas(self._address) or Replicas(promotable=1, listed=1)

    def _is_replaced(self) -> bool:
        """The replicas that still follow such a server will drop its writes, as it will."""
        return self._policy.min_replicas != 0 and self._topology.replicas(self._address) is None

    def _attached(self, view: Replicas) -> int:
        return max(self._online - view.down, self._responsive)

    def must_wait(self) -> bool:
        return self._policy.fsync or self.replicas_needed() > 0

    def is_free(self) -> bool:
        """Whether a write needs nothing from here."""
        policy = self._policy
        if policy.fsync or policy.min_replicas or monotonic() >= self._probe_at:
            return False
        return policy.min_replicas == 0 or self._topology.replicas(self._address) == _NO_REPLICAS

    async def learn(self, send: Send) -> None:
        """Finds the server's replicas, and whether their confirmation can be had."""
        if self._policy.min_replicas == 0:
            return
        info, counted = await send(_INFO + _COUNT_REPLICAS, 2)
        if isinstance(counted, Exception) and "replica instances" not in str(counted):
            self._wait_error = "" if remedy(counted, False) is not Remedy.NONE else str(counted)
        self._probe = _INFO if isinstance(info, bytes) else _COUNT_REPLICAS
        self._note(info if isinstance(info, bytes) else counted)
        is_shown = isinstance(info, bytes) and b"connected_slaves" in info
        self._require_wait(may_hide_replicas=not is_shown and self._address is None)

    def _require_wait(self, *, may_hide_replicas: bool = False) -> None:
        if self._wait_error and (may_hide_replicas or self.replicas_needed()):
            raise ConfigurationError(
                "a write cannot be confirmed on any replicas, because the server refuses WAIT: "
                f"{self._wait_error}. Allow it, or accept a loss at a failover with min_replicas=0"
            )

    def _note(self, reply: Any, *, may_fall: bool = False) -> None:
        """WAIT counts only replicas that have caught up, so by itself it never lowers the count."""
        topology, self._responsive = self._topology, 0
        if isinstance(reply, bytes):
            self._online = reply.count(b"state=online")
            self._responsive = len(_RESPONSIVE.findall(reply))
        elif isinstance(reply, int):
            self._online = reply if may_fall else max(reply, self._online)
        elif remedy(reply, False) is Remedy.NONE:
            self._probe = _COUNT_REPLICAS
        view = self._view()
        if self._address and self._attached(view) > view.promotable:
            self._seen_first, self._seen_first_until = self._attached(view), monotonic() + _VIEW_LAG
        if self._online > view.listed:
            topology.stale_at = min(topology.stale_at, monotonic() + _PROBE_GAP)
        topology.is_replicated |= self._online > 0
        self._probe_at = 0 if topology.is_replicated else monotonic() + _PROBE_GAP

    async def write(self, send: Send, commands: bytes, count: int, *, may_wait: bool) -> list[Any]:
        """The replies, or in their place the reason why they do not count yet."""
        probe = self._probe if monotonic() >= self._probe_at else b""
        if probe is _COUNT_REPLICAS:
            self._note(*await self._send_aside(probe, 1))
            probe = b""
        self._require_wait()
        needed = self.replicas_needed()
        waits = self._waits(needed) if may_wait else []
        replies = await send(probe + commands + b"".join(waits), bool(probe) + count + len(waits))
        if probe:
            self._note(replies.pop(0))
        replies, confirmations = replies[:count], replies[count:]
        if all(isinstance(reply, Exception) for reply in replies) and not confirmations:
            return replies
        if confirmations:
            failure = await self._confirm(send, *confirmations)
        else:
            failure = self._shortfall(0) if self.must_wait() else None
        if failure is None:
            return replies
        return [reply if isinstance(reply, Exception) else failure for reply in replies]

    def _waits(self, needed: int) -> list[bytes]:
        request = Request.of_script([fence(self.partition)])
        if not self._knows_fence:
            request.send_source()
        return [request.commands, self._wait(needed) if needed else pack(("PING",))]

    def _wait(self, needed: int) -> bytes:
        milliseconds = min(_SLICE_MS, int(self._policy.timeout * 1000) + 1)
        return pack(("WAIT", b"%d" % needed, b"%d" % milliseconds))

    async def _confirm(self, send: Send, fenced: Any, confirmed: Any) -> Exception | None:
        self._knows_fence = not isinstance(fenced, NoScriptError)
        if not self._knows_fence:
            return NotConfirmedError("the server had forgotten its scripts")
        deadline = monotonic() + self._policy.timeout
        while True:
            for reply in (fenced, confirmed):
                if isinstance(reply, Exception):
                    return reply
            count = confirmed if isinstance(confirmed, int) else 0
            if count >= self.replicas_needed() and not self._is_replaced():
                return await self._confirm_on_disk(send) if self._policy.fsync else None
            with suppress(RedisError, OSError, StoreError):
                await self._topology.refresh()
            if self._is_replaced():
                return NotConfirmedError("the write went to a primary that has been replaced")
            if monotonic() > deadline:
                return self._shortfall(count)
            [online] = await (send if self._probe is _INFO else self._send_aside)(self._probe, 1)
            self._note(online, may_fall=True)
            [confirmed] = await send(self._wait(self.replicas_needed()), 1)

    async def _confirm_on_disk(self, send: Send) -> Exception | None:
        """After WAIT: asked at once, a replica answers before its fsync, and again only later."""
        replicas = self._policy.min_replicas or 0
        milliseconds = b"%d" % (self._policy.timeout * 1000 + 1)
        [counts] = await send(pack(("WAITAOF", "1", b"%d" % replicas, milliseconds)), 1)
        if isinstance(counts, Exception):
            return counts
        if not counts[0]:
            return NotConfirmedError("Redis did not confirm in time that the write is on disk")
        return self._shortfall(counts[1]) if counts[1] < replicas else None

    def _shortfall(self, confirmed: int) -> NotConfirmedError:
        return NotConfirmedError(
            f"{confirmed} of {self.replicas_needed()} replicas confirmed the write in time"
        )


class ConfirmingConnection:
    """Confirms all that one round trip has written, at once."""

    def __init__(self, connection: Channel, durability: Durability) -> None:
        self._connection, self._durability = connection, durability

    async def exchange(self, commands: bytes, count: int) -> list[Any]:
        return await self._durability.write(
            self._connection.exchange, commands, count, may_wait=True
        )

    async def close(self) -> None:
        await self._connection.close()
