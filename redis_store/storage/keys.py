"""The key layout. lua/include/keys.lua is its Lua twin; docs/storage.md explains it."""

import re
from base64 import urlsafe_b64encode
from binascii import crc_hqx
from functools import cache, lru_cache
from hashlib import blake2b
from itertools import count
from typing import NamedTuple
from uuid import UUID

from redis_store import fields
from redis_store.errors import InvalidInputError
from redis_store.models import WorkflowRequestState

FORMAT = 1
MAX_PARTITIONS = 1024
TENANT_WIDTH = 16
END = b"\xff"  # no UTF-8 text holds this byte, so it can end a user's text
SLOTS = 16384
_LISTINGS = {state: b"list:" + state.lower().encode() for state in WorkflowRequestState}


def _fingerprint(name: str, size: int) -> bytes:
    return urlsafe_b64encode(blake2b(name.encode(), digest_size=size).digest()).rstrip(b"=")


@lru_cache(maxsize=4096)
def workflow_fingerprint(name: str) -> bytes:
    return _fingerprint(name, 8)


def _slot(tag: bytes) -> int:
    return crc_hqx(tag, 0) % SLOTS


@cache
def _tag(index: int) -> bytes:
    """A hash tag whose slot halves the widest gap left by the partitions before it.

    So any number of partitions lies evenly over the slots, and no tag depends on that number.
    """
    stretch = int(f"{index:010b}"[::-1], 2)
    tags = (b"%d" % number for number in count())
    return next(tag for tag in tags if _slot(tag) * MAX_PARTITIONS // SLOTS == stretch)


class Partition:
    """The keys that share one hash tag."""

    def __init__(self, namespace: bytes, index: int) -> None:
        self.slot = _slot(_tag(index))
        self.prefix = b"%s:{%s}:" % (namespace, _tag(index))

    def key(self, name: str) -> bytes:
        return self.prefix + name.encode()


class Tenant:
    """A tenant's keys. Its name never appears in them."""

    __slots__ = ("event_pattern", "id", "name", "partition", "prefix", "row_pattern")

    def __init__(self, name: str, partitions: list[Partition]) -> None:
        self.name = name
        self.id = _fingerprint(name, 12)
        self.partition = partitions[int.from_bytes(blake2b(self.id).digest()[:4]) % len(partitions)]
        self.prefix = self.partition.prefix + self.id + b":"
        self.row_pattern = self.prefix + b"row:*->row"
        self.event_pattern = self.prefix + b"event:*"

    def key(self, name: str) -> bytes:
        return self.prefix + name.encode()

    def run_key(self, run_id: UUID) -> bytes:
        return b"%brun:%b" % (self.prefix, run_id.bytes)

    def listing(self, state: WorkflowRequestState, workflow_name: str | None) -> bytes:
        key = self.prefix + _LISTINGS[state]
        return key if workflow_name is None else key + b":" + workflow_fingerprint(workflow_name)


class Namespace:
    """The prefix of every key and channel."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[\w.:@/-]{1,128}", name):
            raise InvalidInputError(
                "namespace: must be 1 to 128 letters, digits or any of _ . : @ / -"
            )
        self.name = name
        self._prefix = name.encode()
        self.pattern = self._prefix + b":{*"
        self.work_channel = self._prefix + b":work"
        self.changes_channel = self._prefix + b":changes"

    def partitions(self, number: int) -> list[Partition]:
        return [Partition(self._prefix, index) for index in range(number)]


class Key(NamedTuple):
    """A key, and the parts that it is made of. `tenant` and `id` may be empty."""

    whole: bytes
    partition: Partition
    tenant: bytes
    name: str
    id: bytes


class Keyspace:
    """A namespace whose partition count is known."""

    def __init__(self, namespace: Namespace, partitions: int) -> None:
        self.partitions = namespace.partitions(partitions)
        self.by_prefix = {partition.prefix: partition for partition in self.partitions}
        self.tenant = lru_cache(maxsize=16384)(self._tenant)

    def _tenant(self, name: str) -> Tenant:
        return Tenant(fields.check("tenant_id", fields.name, name), self.partitions)

    def locate(self, key: bytes) -> Key | None:
        start, mark, rest = key.partition(b"}:")
        partition = self.by_prefix.get(start + mark)
        if partition is None:
            return None
        first, _, remainder = rest.partition(b":")
        tenant, rest = (first, remainder) if len(first) == TENANT_WIDTH else (b"", rest)
        name, _, identifier = rest.partition(b":")
        return Key(key, partition, tenant, name.decode(errors="replace"), identifier)
