"""How far a migration is, which each partition's format record says:

    1 <partitions>
    2 <partitions> migrating copy <attempt> <identity>    the old data is only read
    2 <partitions> migrating drop <identity>              the copy is verified
    2 <partitions> <identity>

Each says it for itself, because a shard that fails over can fall back to an earlier stage alone.
"""

from collections.abc import Iterable
from copy import copy
from datetime import UTC, datetime
from typing import NoReturn

from redis_store.commands.namespace import swap_format
from redis_store.errors import ConfigurationError
from redis_store.formats.keys import FORMAT, FormatRecord, Keyspace, Namespace, Partition
from redis_store.store import opening
from redis_store.transport.client import Client

_COPYING, _DROPPING = f"{opening.MIGRATING} copy ", f"{opening.MIGRATING} drop "


def attempt_of(record: FormatRecord | None) -> int:
    """0 unless it is copying."""
    is_copying = record and record.identity.startswith(_COPYING)
    return int(record.identity.removeprefix(_COPYING).split()[0]) if record and is_copying else 0


def is_verified(record: FormatRecord | None) -> bool:
    return record is not None and record.version == FORMAT and not attempt_of(record)


def copying(partitions: int, after: int) -> FormatRecord:
    """Attempts are numbered by the clock, so that one after an undone one is still later."""
    number = max(after + 1, int(datetime.now(UTC).timestamp() * 1000))
    fresh = FormatRecord.new(partitions)  # two may begin at the same instant
    return fresh._replace(identity=f"{_COPYING}{number} {fresh.identity}")


def dropping(record: FormatRecord) -> FormatRecord:
    return record._replace(identity=_DROPPING + final(record).identity)


def final(record: FormatRecord) -> FormatRecord:
    return record._replace(identity=record.identity.removeprefix(_DROPPING))


def part_of(namespace: Namespace, record: FormatRecord, numbers: Iterable[int]) -> Keyspace:
    """A keyspace that lists and locates only some partitions. Its tenants are the whole one's."""
    part = copy(Keyspace(namespace, record))
    part.partitions = [part.partitions[number] for number in numbers]
    part.by_prefix = {partition.prefix: partition for partition in part.partitions}
    return part


async def read(client: Client, namespace: Namespace, partition: Partition) -> FormatRecord | None:
    stored = await client.command(partition, "GET", partition.format_key)
    return opening.decode_record(namespace, stored) if stored else None


async def taken_over(_: Partition) -> NoReturn:
    raise ConfigurationError(
        "another migration of this namespace has taken over, or Redis has lost its last writes. "
        "If none is running, run it again"
    )


async def swap(
    client: Client, partitions: Iterable[Partition], old: FormatRecord | None, new: FormatRecord
) -> None:
    """In their order, so that of two migrations the one that has the first partition goes on."""
    for partition in partitions:
        if not await client.run(swap_format(partition, old and old.encode(), new.encode())):
            await taken_over(partition)
