"""Deleting one format's keys, in small steps."""

from collections import defaultdict
from collections.abc import Callable

from redis_store.commands.namespace import delete_keys
from redis_store.formats.keys import FORMAT, Key, Keyspace, Partition
from redis_store.store.migration.format_1 import PARTITION_BLOCKS
from redis_store.store.scanning import namespace_keys
from redis_store.transport.client import Client


def is_obsolete(key: Key) -> bool:
    """The blocks stay, so that a process of the older release can never write again."""
    is_kept = not key.tenant and not key.id and key.name in ("format", *PARTITION_BLOCKS)
    return key.version < FORMAT and not is_kept


def is_copy(key: Key) -> bool:
    return key.version == FORMAT


async def delete(client: Client, keyspace: Keyspace, is_chosen: Callable[[Key], bool]) -> None:
    async for keys in namespace_keys(client, keyspace):
        by_partition: defaultdict[Partition, list[bytes]] = defaultdict(list)
        for key in filter(is_chosen, keys):
            by_partition[key.partition].append(key.whole)
        await client.run_all([delete_keys(*item) for item in by_partition.items()])
