"""What all views of one store share: its link, its keyspace and its state in this process."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, TypedDict

from redis_store import fields
from redis_store.blocking import Job
from redis_store.errors import InvalidInputError
from redis_store.models import WorkflowRequestRecord
from redis_store.storage.keys import MAX_PARTITIONS, Keyspace, Namespace, Tenant
from redis_store.store.opening import open_namespace
from redis_store.tenancy import current_tenant
from redis_store.transport.link import Call, Link
from redis_store.transport.listener import Listener
from redis_store.transport.runtime import Local, Runtime
from redis_store.transport.sources import Source
from redis_store.transport.wires import Argument


class StoreOptions(TypedDict, total=False):
    """The keywords of a store's constructor and of `from_url`. docs/api.md explains them."""

    namespace: str
    partitions: int | None
    min_replicas: int
    fsync: bool
    timeout: float


@dataclass
class Unclaimed:
    """What an interrupted `expire` left for the next one to hand out."""

    rows: deque[WorkflowRequestRecord] = field(default_factory=deque)
    calls: deque[Call] = field(default_factory=deque)


class Backend:
    def __init__(
        self,
        source: Source,
        runtime: Runtime,
        *,
        namespace: str = "inbox",
        partitions: int | None = None,
        min_replicas: int = 0,
        fsync: bool = False,
        timeout: float = 5.0,
    ) -> None:
        if partitions is not None and not (
            1 <= fields.check("partitions", fields.integer, partitions) <= MAX_PARTITIONS
        ):
            raise InvalidInputError(f"partitions: must be between 1 and {MAX_PARTITIONS}")
        if fields.check("min_replicas", fields.integer, min_replicas) < 0:
            raise InvalidInputError("min_replicas: must not be negative")
        timeout = fields.check("timeout", fields.seconds, timeout)
        if not 0 < timeout <= 300:
            raise InvalidInputError("timeout: must be above 0 and at most 300 seconds")
        self.namespace = Namespace(namespace)
        self.runtime = runtime
        self.link = Link(source, runtime, timeout, min_replicas, fsync)
        self.can_sort = True
        self.unclaimed = Local(Unclaimed)
        self._listeners: Local[dict[bytes, Listener]] = Local(dict, runtime.owner)
        self._partitions = partitions
        self._keyspace: Keyspace | None = None

    async def open(self) -> Keyspace:
        if self._keyspace is None:
            keyspace = await open_namespace(self.link, self.namespace, self._partitions)
            self._keyspace = self._keyspace or keyspace
        return self._keyspace

    async def tenant(self, bound: str | None) -> Tenant:
        name = bound or current_tenant()
        return (self._keyspace or await self.open()).tenant(name)

    def run(self, script: str, tenant: Tenant, *arguments: Argument) -> Job[Any]:
        """Runs a script whose first argument is the tenant."""
        return self.link.call(self.link.script(script, tenant.partition, tenant.id, *arguments))

    async def repeat(self, script: str, tenant: Tenant, *arguments: Argument) -> int:
        """Runs a bounded script until it is done, and adds up its counts."""
        total = 0
        while True:
            count, more = progress(await self.run(script, tenant, *arguments))
            total += count
            if not more:
                return total

    def listener(self, channel: bytes) -> Listener:
        listeners = self._listeners.get()
        return listeners.get(channel) or listeners.setdefault(channel, Listener(self.link, channel))

    async def close(self) -> None:
        await self.link.close()
        for listener in list(self._listeners.get().values()):
            await listener.close()


def progress(reply: bytes) -> tuple[int, bool]:
    """The count of a bounded step, and whether there is more to do."""
    return int(reply.rstrip(b"+")), reply.endswith(b"+")
