"""Opening a namespace: its format record, and the server settings that would break a promise."""

from typing import Any

from redis.exceptions import RedisError

from redis_store.errors import ConfigurationError, StoreError, StoreUnavailableError
from redis_store.storage.keys import FORMAT, Keyspace, Namespace, Partition
from redis_store.transport.failures import public_error
from redis_store.transport.link import Call, Link

CLUSTER_PARTITIONS = 64
_PATIENCE = 0.3  # a wrong address should fail at once


async def open_namespace(link: Link, namespace: Namespace, wanted: int | None) -> Keyspace:
    try:
        await link.servers.refresh()
    except (RedisError, OSError) as error:
        raise public_error(error, link.servers.is_cluster) from error

    # Every partition holds the record, so a namespace also opens while a shard is down.
    usual = namespace.partitions(CLUSTER_PARTITIONS if link.servers.is_cluster else 1)
    records = await link.available([Call(p, ("GET", p.key("format"))) for p in usual], _PATIENCE)
    await _refuse_unsafe_servers(link, usual)
    record = next((record for record in records if isinstance(record, bytes)), None)
    if record is None:
        record = await link.call(_recording(link, usual[0], format_record(wanted or len(usual))))

    number = _read_record(namespace, record)
    if wanted not in (None, number):
        raise ConfigurationError(
            f"namespace {namespace.name} has {number} partitions, not {wanted}; "
            "to change that, export it and import into a new one"
        )
    keyspace = Keyspace(namespace, number)
    if None in records[:number]:
        await link.available([_recording(link, p, record) for p in keyspace.partitions])
    return keyspace


def format_record(partitions: int) -> bytes:
    return b"%d %d" % (FORMAT, partitions)


def _recording(link: Link, partition: Partition, record: bytes) -> Call:
    return link.script("register_format", partition, record)


def _read_record(namespace: Namespace, record: bytes) -> int:
    version, _, partitions = record.partition(b" ")
    if version.isdigit() and int(version) > FORMAT:
        raise ConfigurationError(
            f"namespace {namespace.name} has storage format {int(version)}, which is newer than "
            f"format {FORMAT} of this release: upgrade redis-store"
        )
    if version != b"%d" % FORMAT or not partitions.isdigit():
        raise ConfigurationError(f"namespace {namespace.name} has an unreadable format record")
    return int(partitions)


def one_per_server(link: Link, partitions: list[Partition]) -> list[Partition]:
    return list({link.servers.address(p.slot): p for p in partitions}.values())


def parse_info(reply: Any) -> dict[str, str]:
    """Empty where the server will not tell."""
    lines = reply.decode(errors="replace").splitlines() if isinstance(reply, bytes) else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


def eviction_fault(info: dict[str, str]) -> str | None:
    policy = info.get("maxmemory_policy", "")
    if not policy.startswith("allkeys"):
        return None
    return (
        f"Redis has maxmemory-policy {policy}, which can drop requests and answers: "
        "run CONFIG SET maxmemory-policy noeviction, or choose a volatile-* policy"
    )


async def _refuse_unsafe_servers(link: Link, partitions: list[Partition]) -> None:
    servers = one_per_server(link, partitions)
    for reply in await link.each([Call(p, ("INFO", "memory")) for p in servers], 0):
        if fault := eviction_fault(parse_info(reply)):
            raise ConfigurationError(fault)
    if link.fsync:
        for reply in await link.each([Call(p, ("WAITAOF", 1, 0, 1)) for p in servers], 0):
            if isinstance(reply, StoreError) and not isinstance(reply, StoreUnavailableError):
                raise ConfigurationError(
                    f"fsync=True needs Redis 7.2 or later with appendonly yes. {reply}"
                )
