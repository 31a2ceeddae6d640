"""Where connections come from: a URL, or the settings of a caller's own client.

The store always makes its own connections. It decides itself what is sent again and how replies
are read, and it never takes from or closes the caller's pool.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
import redis.asyncio

from redis_store.errors import ConfigurationError, InvalidInputError
from redis_store.transport.wires import AsyncWire, BlockingWire, Wire

Address = tuple[str, int]

# Settings that resend commands, shape replies, or tie a connection to the caller's pool.
_NOT_INHERITED = re.compile(
    r"retry.*|health_check_interval|max_connections|response_callbacks|cache.*|metadata_resolver"
    r"|.*maint.*|orig_.*|himport_registry|encoding.*"
)
_SCHEMES = re.compile(r"rediss?(\+cluster|\+sentinel)?|unix|memory")


@dataclass
class Source:
    connection_class: Any
    options: dict[str, Any]
    seeds: list[Address] = field(default_factory=list)  # only a cluster has them
    remap: Callable[[Address], Address] | None = None
    client: Any = None  # kept alive, since Sentinel's connections refer back to it
    owned: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        kept = {k: v for k, v in self.options.items() if not _NOT_INHERITED.fullmatch(k)}
        self.options = kept | {"decode_responses": False, "protocol": 2}

    def reply_timeout(self, default: float) -> float:
        return self.options.get("socket_timeout") or default

    def wire(self, address: Address | None, timeout: float, is_async: bool) -> Wire:
        timeout = self.reply_timeout(timeout)
        options = {"socket_connect_timeout": timeout} | self.options
        options["socket_timeout"] = None if is_async else timeout
        if address:
            options["host"], options["port"] = address
        connection = self.connection_class(**options)
        return AsyncWire(connection, timeout) if is_async else BlockingWire(connection)

    async def close(self) -> None:
        for client in self.owned:
            closing = getattr(client, "aclose", client.close)()
            if inspect.isawaitable(closing):
                await closing


def from_client(client: Any, is_async: bool) -> Source:
    library: Any = redis.asyncio if is_async else redis
    if isinstance(client, library.Redis):
        pool = client.connection_pool
        return Source(pool.connection_class, pool.connection_kwargs, client=client)
    if not isinstance(client, library.RedisCluster):
        raise InvalidInputError(
            f"client: must be a {library.__name__}.Redis or RedisCluster, not "
            f"{type(client).__module__}.{type(client).__name__}; for a URL use from_url"
        )
    manager = client.nodes_manager
    nodes = list(manager.nodes_cache.values() or manager.startup_nodes.values())
    template = nodes[0] if is_async else client.get_redis_connection(nodes[0]).connection_pool
    # The client's own hook sends READONLY, after which a demoted primary would serve stale reads.
    hook = {"redis_connect_func": getattr(client, "user_on_connect_func", None)}
    seeds = [(node.host, int(node.port)) for node in nodes]
    options = template.connection_kwargs | hook
    return Source(template.connection_class, options, seeds, manager.address_remap)


def from_url(url: str, is_async: bool) -> Source:
    scheme, found, rest = url.strip().partition("://") if isinstance(url, str) else ("", "", "")
    scheme = scheme.lower()
    if not found or not _SCHEMES.fullmatch(scheme):
        raise InvalidInputError(
            "url: must begin with redis://, rediss://, unix://, redis+cluster://, "
            "redis+sentinel:// or memory://"
        )
    if scheme == "memory":
        return _embedded(is_async)
    try:
        source = _parse(scheme, rest, is_async)
        source.wire(None, 1, is_async)  # finds unknown options now; it does not connect
    except InvalidInputError:
        raise
    except (ValueError, TypeError, redis.RedisError):
        # The parsers' messages quote the URL, and with it perhaps a password.
        raise InvalidInputError(
            "url: has a malformed host, port or option; "
            "special characters in a password must be percent-encoded"
        ) from None
    return source


def _parse(scheme: str, rest: str, is_async: bool) -> Source:
    library: Any = redis.asyncio if is_async else redis
    base, _, topology = scheme.partition("+")
    parts = urlsplit(f"{base}://{rest}")
    credentials, at, hosts = parts.netloc.rpartition("@")
    addresses = [_address(host, topology) for host in hosts.split(",")] if base != "unix" else []
    if parts.fragment or (len(addresses) > 1 and not topology):
        raise ValueError
    path, service = parts.path, ""
    if topology == "sentinel":
        service, _, path = path.lstrip("/").partition("/")
        if not service:
            raise InvalidInputError(
                "url: must name the Sentinel service, as in host:26379/mymaster"
            )
    if base != "unix" and not re.fullmatch(r"/?0?" if topology == "cluster" else r"/?\d*/?", path):
        raise InvalidInputError("url: its path must be a database number, and 0 on a cluster")

    first = f"{credentials}{at}{hosts.split(',')[0]}/{path.lstrip('/')}"
    options = dict(library.connection.parse_url(f"{base}://{first}?{parts.query}"))
    connection_class = options.pop("connection_class", library.Connection)
    if topology != "sentinel":
        return Source(connection_class, options, addresses if topology else [])

    del options["host"]
    options.pop("port", None)
    options["ssl"] = base == "rediss"
    for_sentinels = {"socket_timeout": 1} | {
        name.removeprefix("sentinel_"): options.pop(name) if "sentinel_" in name else options[name]
        for name in list(options)
        if name.startswith(("ssl", "socket_", "sentinel_"))
    }
    sentinel = library.Sentinel(addresses, sentinel_kwargs=for_sentinels, **options)
    source = from_client(sentinel.master_for(unquote(service)), is_async)
    source.owned = list(sentinel.sentinels)
    return source


def _address(host: str, topology: str) -> Address:
    parts = urlsplit(f"//{host}")
    if not parts.hostname:
        raise InvalidInputError("url: must name a host")
    return parts.hostname, parts.port or (26379 if topology == "sentinel" else 6379)


def _embedded(is_async: bool) -> Source:
    try:
        import fakeredis
        import lupa  # type: ignore[import-untyped]  # noqa: F401
    except ImportError:
        raise ConfigurationError("memory:// needs the extra 'embedded' of redis-store") from None
    client = fakeredis.FakeAsyncRedis if is_async else fakeredis.FakeRedis
    return from_client(client(server=fakeredis.FakeServer()), is_async)
