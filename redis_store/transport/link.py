"""Sends calls until they have an outcome: routing, retries and confirmation of durability."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, cast

from redis.exceptions import MovedError, RedisError
from redis.exceptions import TimeoutError as RedisTimeoutError

from redis_store.errors import NotConfirmedError, StoreError, StoreUnavailableError
from redis_store.storage.keys import Partition
from redis_store.storage.scripts import Script, script
from redis_store.transport.failures import Remedy, public_error, remedy
from redis_store.transport.lanes import Lane, take_lane
from redis_store.transport.runtime import Local, Runtime
from redis_store.transport.servers import Servers
from redis_store.transport.sources import Address, Source
from redis_store.transport.wires import Argument, pack

_MIGRATION_PATIENCE = 6  # times the usual: moving a large slot takes a while
_MOST_LANES = 4000  # to forget in one call: Lua's unpack has a limit
_PAUSES = (0, 0.01, 0.02, 0.05, 0.1, 0.2)


class Call:
    """A command for a partition's server. Every call is safe to send more than once."""

    __slots__ = ("command", "lane", "partition", "script")

    def __init__(
        self,
        partition: Partition,
        command: tuple[Argument, ...],
        script: Script | None = None,
        lane: Lane | None = None,
    ) -> None:
        self.partition, self.command, self.script, self.lane = partition, command, script, lane

    @property
    def token(self) -> bytes:
        """Of a script that takes one."""
        return cast(bytes, self.command[4])

    def send_source(self) -> None:
        """EVAL needs no other server to be up, unlike SCRIPT LOAD on a cluster."""
        if self.script:
            name = b"EVAL" if self.script.writes else b"EVAL_RO"
            self.command = (name, self.script.source, *self.command[2:])


def raise_first(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, StoreError):
            raise reply
    return replies


class Link:
    def __init__(
        self, source: Source, runtime: Runtime, timeout: float, min_replicas: int, fsync: bool
    ) -> None:
        self.runtime, self.timeout = runtime, timeout
        self.servers = Servers(source, runtime, timeout)
        self.min_replicas, self.fsync = min_replicas, fsync
        self._confirm_ms = int(source.reply_timeout(timeout) * 500)
        self._confirms = bool(min_replicas or fsync)
        self._idle_lanes: Local[defaultdict[Partition, list[Lane]]] = Local(
            lambda: defaultdict(list)
        )
        self._hangs_until: dict[Address | None, float] = {}
        self.is_closed = False

    def script(self, name: str, partition: Partition, *arguments: Argument) -> Call:
        lua = script(name)
        verb = b"EVALSHA" if lua.writes else b"EVALSHA_RO"
        if not lua.takes_token:
            return Call(partition, (verb, lua.sha, b"1", partition.prefix, *arguments), lua)
        lane = take_lane(self._idle_lanes.get()[partition])
        command = (verb, lua.sha, b"1", partition.prefix, lane.next_token(), *arguments)
        return Call(partition, command, lua, lane)

    async def call(self, call: Call, patience: float | None = None) -> Any:
        """The reply to one call. Raises a StoreError in its place."""
        try:
            [reply] = await self._send(self.servers.address(call.partition.slot), (call,))
            if isinstance(reply, Exception):
                [reply] = await self._recover((call,), [reply], patience)
                if isinstance(reply, Exception):
                    raise reply
            return reply
        finally:
            if call.lane:
                call.lane.home.append(call.lane)

    async def all(self, calls: Sequence[Call]) -> list[Any]:
        """The replies to all calls, in one round trip a server. Raises the first error."""
        return raise_first(await self.each(calls))

    async def each(self, calls: Sequence[Call], patience: float | None = None) -> list[Any]:
        """A reply or a StoreError for each call.

        A call whose outcome is unknown keeps its token, and can be passed in again to learn it.
        """
        replies = await self._recover(calls, await self._scatter(calls), patience)
        for call, reply in zip(calls, replies, strict=True):
            if call.lane and not isinstance(reply, StoreUnavailableError):
                call.lane.home.append(call.lane)
        return replies

    async def available(self, calls: Sequence[Call], patience: float | None = None) -> list[Any]:
        """Like `each`, but a lost shard does not hold up the others. Raises if all fail."""
        if any(self.hangs(call.partition) for call in calls):
            await self._refresh()  # a replica may have taken over
        tried = [call for call in calls if not self.hangs(call.partition)]
        replies = await self._recover(tried, await self._scatter(tried), patience, enough=True)
        by_call = dict(zip(tried, replies, strict=True))
        skipped = StoreUnavailableError("Redis is unavailable: a shard does not answer")
        replies = [by_call.get(call, skipped) for call in calls]
        if replies and all(isinstance(reply, StoreError) for reply in replies):
            raise replies[0]
        return replies

    def hangs(self, partition: Partition) -> bool:
        """Whether its shard has lately let a call time out."""
        return self._hangs_until.get(self.servers.address(partition.slot), 0) > monotonic()

    async def _scatter(self, calls: Sequence[Call]) -> list[Any]:
        groups: defaultdict[Address | None, list[Call]] = defaultdict(list)
        for call in calls:
            groups[self.servers.address(call.partition.slot)].append(call)
        results = await self.runtime.gather(self._send(*group) for group in groups.items())
        by_call: dict[Call, Any] = {}
        for group, replies in zip(groups.values(), results, strict=True):
            by_call.update(zip(group, replies, strict=True))
        return [by_call[call] for call in calls]

    async def _send(self, address: Address | None, calls: Sequence[Call]) -> list[Any]:
        """One try on one server. A failure comes back as an exception in place of the reply."""
        if self.is_closed:
            raise StoreError("the store is closed")
        pool, started = self.servers.pool(address), monotonic()
        commands = [pack(call.command) for call in calls]
        confirms = self._confirms and any(call.script and call.script.writes for call in calls)
        if confirms:
            commands += self._confirmation(calls[0].partition)
        try:
            replies = await pool.exchange(commands)
        except (RedisError, OSError) as error:
            if address and isinstance(error, RedisTimeoutError):
                # Work on all shards then spends at most a tenth of its time waiting for this one.
                self._hangs_until[address] = monotonic() + 10 * (monotonic() - started)
                self.servers.ask_last(address)
            return [error] * len(calls)
        if self._hangs_until:
            self._hangs_until.pop(address, None)
        return self._confirmed(replies, len(calls)) if confirms else replies

    def _confirmation(self, partition: Partition) -> list[bytes]:
        waits: list[tuple[Argument, ...]] = (
            [("WAIT", self.min_replicas)] if self.min_replicas else []
        )
        if self.fsync:
            # After WAIT: asked at once, a replica answers before its fsync, and again only later.
            waits.append(("WAITAOF", 1, self.min_replicas))
        fence = ("EVAL", script("fence").source, 1, partition.prefix)
        return [pack(fence), *(pack((*wait, self._confirm_ms // len(waits) + 1)) for wait in waits)]

    def _confirmed(self, replies: list[Any], count: int) -> list[Any]:
        replies, fence, counts = replies[:count], replies[count], replies[-1]
        failure = fence or counts
        if not isinstance(failure, Exception):
            synced, replicas = counts if self.fsync else (1, counts)
            if synced and replicas >= self.min_replicas:
                return replies
            failure = NotConfirmedError(
                f"{replicas} of {self.min_replicas} replicas confirmed the write in time"
                if synced
                else "Redis did not confirm in time that the write is on disk"
            )
        return [reply if isinstance(reply, Exception) else failure for reply in replies]

    async def _recover(
        self,
        calls: Sequence[Call],
        replies: list[Any],
        patience: float | None,
        *,
        enough: bool = False,
    ) -> list[Any]:
        """Sends the failed calls again until patience runs out.

        With `enough`, a lost server gets one further try as long as another one answers, and a
        shard that hangs gets none.
        """
        is_cluster, started, tries = self.servers.is_cluster, monotonic(), 0
        patience = self.timeout if patience is None else patience
        while True:
            failed = {
                index: remedy(reply, is_cluster)
                for index, reply in enumerate(replies)
                if isinstance(reply, Exception)
            }
            waited = monotonic() - started
            spent = {
                Remedy.NONE: True,
                Remedy.SEND_SOURCE: False,
                Remedy.AWAIT_MIGRATION: tries > 0 and waited > patience * _MIGRATION_PATIENCE,
                Remedy.RECONNECT: tries > 0
                and (waited > patience or (enough and len(failed) < len(calls))),
            }
            again = [index for index, cure in failed.items() if not spent[cure]]
            if enough or not patience:
                again = [index for index in again if not self.hangs(calls[index].partition)]
            if not again:
                for index in failed:
                    replies[index] = public_error(replies[index], is_cluster)
                return replies

            if any(failed[index] is not Remedy.SEND_SOURCE for index in again):
                await self.runtime.sleep(_PAUSES[min(tries, len(_PAUSES) - 1)])
                tries += 1
            await self._prepare([(calls[i], failed[i], replies[i]) for i in again])
            resent = await self._scatter([calls[index] for index in again])
            for index, reply in zip(again, resent, strict=True):
                replies[index] = reply

    async def _prepare(self, failures: list[tuple[Call, Remedy, Exception]]) -> None:
        lost, has_moved = set(), False
        for call, cure, error in failures:
            if cure is Remedy.SEND_SOURCE:
                call.send_source()
            elif cure is Remedy.RECONNECT:
                lost.add(self.servers.address(call.partition.slot))
            has_moved |= isinstance(error, MovedError)
        for address in lost:
            self.servers.ask_last(address)
            await self.servers.pool(address).reset()
        if lost or has_moved:
            await self._refresh()

    async def _refresh(self) -> None:
        with suppress(RedisError, OSError):  # the calls will tell whether any server is back
            await self.servers.refresh()

    async def close(self) -> None:
        if self.is_closed:
            return
        try:
            goodbyes = [
                self.script("forget_lanes", partition, *(lane.id for lane in lanes[:_MOST_LANES]))
                for partition, lanes in list(self._idle_lanes.get().items())
            ]
            await self.each(goodbyes, patience=0)  # what is left, the server sweeps up later
        finally:
            self.is_closed = True
            await self.servers.close()
