"""Which server is the primary for a slot, and which replicas could take its place."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, NamedTuple, Self

from redis.exceptions import RedisError, ResponseError

from redis_store.errors import ConfigurationError
from redis_store.transport.connections import pack
from redis_store.transport.failures import is_passing
from redis_store.transport.sources import Address, Source

# Sends commands to a node by its address, or to a Sentinel by its number.
Ask = Callable[[Address | int, bytes, int], Awaitable[list[Any]]]

_SHORTEST_GAP = 0.05
_RECONNECT_MS = 2000
_LAST, _NEVER = (math.inf, 0), (math.inf, 1)  # ranks for a promotion
# Seconds for which a view with replicas is trusted. One that leaves a replica out frees writes of
# it, so it must be renewed before that replica could be back and promoted.
_REPLICATED_LIFE, _DEGRADED_LIFE = 2.0, 0.1


class Replicas(NamedTuple):
    """Those that could be promoted now, those declared down, and all that are known."""

    promotable: int = 0
    down: int = 0
    listed: int = 0


class Topology:
    """One server, whose address is None. Only that server itself knows its replicas."""

    is_cluster = False

    def __init__(self) -> None:
        self.stale_at = math.inf
        self.is_replicated = False
        """Whether a replica may appear at any moment, as one that has gone can."""
        self._replicas: dict[Address | None, Replicas] = {None: Replicas()}
        self._refreshed_at = -math.inf

    def primary(self, slot: int) -> Address | None:
        return None

    def replicas(self, primary: Address | None) -> Replicas | None:
        """None for a server that is no longer a primary."""
        return self._replicas.get(primary)

    def is_fresh(self) -> bool:
        """Whether a replica that the view leaves out can be taken to be out still."""
        return monotonic() < self._refreshed_at + 3 * _DEGRADED_LIFE

    def distrust(self, address: Address | None) -> None:
        """It has failed, so it is the last to be asked."""

    async def refresh(self) -> None:
        """Raises the last error if nobody answers."""
        started = monotonic()
        if started < self._refreshed_at + _SHORTEST_GAP:
            return
        self.stale_at = started + _REPLICATED_LIFE  # so that other callers do not ask too
        try:
            await self._ask_around()
            self._refreshed_at = monotonic()
        finally:
            is_degraded = any(r.promotable < r.listed for r in self._replicas.values())
            life = _DEGRADED_LIFE if is_degraded else _REPLICATED_LIFE
            # However long it took, callers spend at most a tenth of their time on it.
            life = max(life, 10 * (monotonic() - started))
            self.is_replicated |= any(map(any, self._replicas.values()))
            is_changing = self.is_replicated and None not in self._replicas
            self.stale_at = monotonic() + life if is_changing else math.inf

    async def _ask_around(self) -> None:
        pass


class Cluster(Topology):
    is_cluster = True

    def __init__(self, source: Source, ask: Ask) -> None:
        super().__init__()
        self._ask, self._remap, self._known = ask, source.remap, list(source.seeds)
        self._slots: tuple[list[int], list[Address]] = ([0], source.seeds[:1])

    def primary(self, slot: int) -> Address:
        starts, owners = self._slots
        return owners[bisect_right(starts, slot) - 1]

    def distrust(self, address: Address | None) -> None:
        self._known = sorted(self._known, key=lambda known: known == address)

    async def _ask_around(self) -> None:
        failure: Exception | None = None
        commands = pack(("CLUSTER", "SLOTS")) + pack(("CLUSTER", "NODES"))
        for address in self._known[:]:
            try:
                ranges, nodes = await self._ask(address, commands, 2)
                if isinstance(ranges, Exception) and is_passing(ranges):
                    raise ranges
            except (RedisError, OSError) as error:
                failure = error
                self.distrust(address)
                continue
            if isinstance(ranges, Exception):
                raise ConfigurationError(f"the server does not act as a cluster: {ranges}")
            if ranges:
                return self._learn(address, sorted(ranges), nodes)
        if failure:
            raise failure
        return None

    def _learn(self, asked: Address, ranges: list[Any], nodes: Any) -> None:
        def reachable(host: bytes | None, port: int, *_: Any) -> Address:
            address = (host.decode() if host and host != b"?" else asked[0], port)
            return self._remap(address) if self._remap else address

        # CLUSTER SLOTS leaves out the replicas that have failed or are empty. NODES names them.
        lines = [line.split() for line in nodes.splitlines()] if isinstance(nodes, bytes) else []
        down = Counter(line[3] for line in lines if b"fail" in line[2].split(b","))
        listed = Counter(line[3] for line in lines)
        self._replicas = {
            reachable(*primary): Replicas(
                len(up), down[primary[2]], max(len(up), listed[primary[2]])
            )
            for _, _, primary, *up in ranges
        }
        self._slots = [r[0] for r in ranges], [reachable(*r[2]) for r in ranges]
        members = [reachable(*node) for r in ranges for node in r[2:]]
        self._known = list(dict.fromkeys([asked, *self._known, *members]))


class Sentinel(Topology):
    def __init__(self, source: Source, ask: Ask) -> None:
        super().__init__()
        self._ask, self._service = ask, source.service
        self._sentinels = list(range(len(source.sentinels)))
        self._primary: Address = ("", 0)
        # Only Sentinel can tell that a replica has come, and has since replaced the primary.
        self.is_replicated = True

    def primary(self, slot: int) -> Address:
        return self._primary

    async def _ask_around(self) -> None:
        failure: Exception = ResponseError("no Sentinel is given")
        questions = ("GET-MASTER-ADDR-BY-NAME", "REPLICAS", "CKQUORUM")
        commands = b"".join(pack(("SENTINEL", question, self._service)) for question in questions)
        isolated = None
        for number in self._sentinels[:]:
            try:
                primary, replicas, quorum = await self._ask(number, commands, len(questions))
            except (RedisError, OSError) as error:
                failure = error
            else:
                if isinstance(primary, list) and not _lacks_quorum(quorum):
                    return self._learn(primary, replicas, has_quorum=True)
                isolated = isolated or (isinstance(primary, list) and (primary, replicas))
                failure = ConfigurationError(
                    f"no Sentinel knows the service {self._service!r}: {primary or replicas}"
                )
            self._sentinels = sorted(self._sentinels, key=number.__eq__)
        if not isolated:
            raise failure
        return self._learn(*isolated, has_quorum=False)

    def _learn(self, primary: list[bytes], replicas: Any, *, has_quorum: bool) -> None:
        """A Sentinel without a quorum may be cut off itself, so its word frees no write."""
        listed = list(map(_Candidate.parse, replicas if isinstance(replicas, list) else []))
        up = [replica for replica in listed if not (has_quorum and replica.is_down)]
        eligible = [replica for replica in up if not (has_quorum and replica.is_outdated)]
        # One that has yet to synchronise would be promoted too, unless another comes before it.
        best = min((replica.rank for replica in eligible if replica.has_synced), default=_LAST)
        promotable = sum(
            replica.has_synced or (replica.is_alive and replica.rank <= best)
            for replica in eligible
        )
        self._primary = primary[0].decode(), int(primary[1])
        self._replicas = {self._primary: Replicas(promotable, len(listed) - len(up), len(listed))}


def _lacks_quorum(reply: Any) -> bool:
    return isinstance(reply, Exception) and "NOQUORUM" in str(reply)


class _Candidate(NamedTuple):
    """An entry of SENTINEL REPLICAS. Former primaries are among them."""

    is_down: bool
    is_outdated: bool
    """Cut off from the primary for so long that Sentinel passes it over."""
    has_synced: bool
    """Since it last started, or was last a primary."""
    is_alive: bool
    """It has answered since the last failover, or Sentinel is only now connecting to it."""
    rank: tuple[float, int]
    """Sentinel promotes the lowest."""

    @classmethod
    def parse(cls, flat: list[bytes]) -> Self:
        entry = dict(zip(flat[::2], flat[1::2], strict=True))
        down_after, silent = (
            int(entry[b"down-after-milliseconds"]),
            int(entry[b"last-ok-ping-reply"]),
        )
        unlinked, priority = int(entry[b"master-link-down-time"]), int(entry[b"slave-priority"])
        return cls(
            # A Sentinel that has been stalled goes on pinging, but updates no flag for 30 seconds.
            is_down=b"s_down" in entry[b"flags"] and silent > down_after,
            is_outdated=unlinked > 10 * down_after,
            has_synced=entry[b"master-host"] != b"?" and unlinked >= 0,
            is_alive=bool(entry[b"runid"]) or silent < _RECONNECT_MS,
            rank=(priority, -int(entry[b"slave-repl-offset"])) if priority else _NEVER,
        )


def topology_of(source: Source, ask: Ask) -> Topology:
    if source.seeds:
        return Cluster(source, ask)
    return Sentinel(source, ask) if source.service else Topology()
