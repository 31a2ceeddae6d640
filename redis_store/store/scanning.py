"""Walking over keys and their members, a batch at a time."""

from collections.abc import AsyncIterator

from redis_store.commands.script import Argument
from redis_store.formats.keys import Key, Keyspace, Partition
from redis_store.store.opening import one_per_server
from redis_store.transport.client import Client
from redis_store.transport.requests import Request


async def scan(
    client: Client, partition: Partition, command: tuple[Argument, ...], *options: Argument | int
) -> AsyncIterator[list[bytes]]:
    """Begins again after a failover or a restart, since a cursor holds only in its own process."""
    cursor, epoch = b"0", None
    while True:
        is_first = cursor == b"0"
        cursor, found = await client.command(partition, *command, cursor, *options)
        last_epoch, epoch = epoch, client.servers.epoch(partition)
        if not is_first and epoch != last_epoch:
            cursor = b"0"
            continue
        yield found
        if cursor == b"0":
            return


async def namespace_keys(client: Client, keyspace: Keyspace) -> AsyncIterator[list[Key]]:
    """Every key of the namespace, of any format, from each server in turn."""
    options = ("MATCH", keyspace.namespace.pattern, "COUNT", 1000)
    for server in one_per_server(client, keyspace.partitions):
        async for found in scan(client, server, ("SCAN",), *options):
            yield [key for key in map(keyspace.locate, found) if key]


async def drop_namespace(client: Client, keyspace: Keyspace) -> None:
    async for keys in namespace_keys(client, keyspace):
        await client.send_all([Request.of_command(k.partition, "UNLINK", k.whole) for k in keys])
