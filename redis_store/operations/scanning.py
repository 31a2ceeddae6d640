"""The SCAN family, a batch at a time."""

from collections.abc import AsyncIterator

from redis_store.storage.keys import Partition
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
