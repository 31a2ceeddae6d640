"""Which server holds a slot, and the pool of connections to it."""

import time
from bisect import bisect_right
from functools import partial

from redis.exceptions import RedisError

from redis_store.errors import ConfigurationError
from redis_store.transport.pools import BatchingPool, Pool, ThreadPool
from redis_store.transport.runtime import Local, Runtime
from redis_store.transport.sources import Address, Source
from redis_store.transport.wires import Wire, pack

_REFRESH_GAP = 0.05


class Servers:
    """A single server, or Sentinel's current primary, has the address None."""

    def __init__(self, source: Source, runtime: Runtime, timeout: float) -> None:
        self._source, self._runtime, self._timeout = source, runtime, timeout
        self._pools: Local[dict[Address | None, Pool]] = Local(dict, runtime.owner)
        self.is_cluster = bool(source.seeds)
        self._known = list(source.seeds)
        self._slots: tuple[list[int], list[Address]] = ([0], source.seeds[:1])
        self._refreshed_at = -_REFRESH_GAP

    def address(self, slot: int) -> Address | None:
        if not self.is_cluster:
            return None
        starts, owners = self._slots
        return owners[bisect_right(starts, slot) - 1]

    def wire(self, address: Address | None) -> Wire:
        return self._source.wire(address, self._timeout, self._runtime.is_async)

    def pool(self, address: Address | None) -> Pool:
        pools = self._pools.get()
        try:
            return pools[address]
        except KeyError:
            kind = BatchingPool if self._runtime.is_async else ThreadPool
            return pools.setdefault(address, kind(partial(self.wire, address)))

    async def refresh(self) -> None:
        """Asks the cluster for its slots. Raises the last error if no node answers."""
        if not self.is_cluster or time.monotonic() < self._refreshed_at + _REFRESH_GAP:
            return
        failure: Exception | None = None
        for address in self._known[:]:
            try:
                [ranges] = await self.pool(address).exchange([pack(("CLUSTER", "SLOTS"))])
            except (RedisError, OSError) as error:
                failure = error
                self.ask_last(address)
                continue
            if isinstance(ranges, Exception):
                raise ConfigurationError(f"the server does not act as a cluster: {ranges}")
            if ranges:
                ranges.sort()
                owners = [self._reachable(address, *nodes[0][:2]) for _, _, *nodes in ranges]
                members = [self._reachable(address, *n[:2]) for r in ranges for n in r[2:]]
                self._slots = [start for start, *_ in ranges], owners
                self._known = list(dict.fromkeys([address, *self._known, *members]))
                self._refreshed_at = time.monotonic()
                return
        if failure:
            raise failure

    def ask_last(self, address: Address | None) -> None:
        self._known = sorted(self._known, key=lambda known: known == address)

    def _reachable(self, asked: Address, host: bytes | None, port: int) -> Address:
        address = (host.decode() if host and host != b"?" else asked[0], port)
        return self._source.remap(address) if self._source.remap else address

    async def close(self) -> None:
        for pool in list(self._pools.get().values()):
            await pool.close()
        await self._source.close()
