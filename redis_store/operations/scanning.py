"""Walking over keys and their members, a batch at a time."""

from collections.abc import AsyncIterator

from redis_store.storage.keys import Key, Partition
from redis_store.store.backend import Backend
from redis_store.store.opening import one_per_server
from redis_store.transport.link import Call, Link
from redis_store.transport.wires import Argument


async def scan(
    link: Link, partition: Partition, command: tuple[Argument, ...], *options: Argument
) -> AsyncIterator[list[bytes]]:
    cursor = b"0"
    while True:
        cursor, found = await link.call(Call(partition, (*command, cursor, *options)))
        yield found
        if cursor == b"0":
            return


async def namespace_keys(backend: Backend) -> AsyncIterator[list[Key]]:
    """Every key of the namespace, from each server in turn."""
    keyspace, options = await backend.open(), ("MATCH", backend.namespace.pattern, "COUNT", 1000)
    for server in one_per_server(backend.link, keyspace.partitions):
        async for found in scan(backend.link, server, ("SCAN",), *options):
            yield [key for key in map(keyspace.locate, found) if key]


async def drop_namespace(backend: Backend) -> None:
    async for keys in namespace_keys(backend):
        await backend.link.all([Call(key.partition, ("UNLINK", key.whole)) for key in keys])
