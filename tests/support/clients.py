"""redis-py clients as a caller would make them."""

from contextlib import contextmanager

import redis
import redis.asyncio

from tests.support.bridge import resolve
from tests.support.servers import HOST, Cluster, Sentinels


@contextmanager
def own_client(servers, interface, **settings):
    library = redis if interface == "sync" else redis.asyncio
    if isinstance(servers, Sentinels):
        access = servers.nodes[0].client_options
        addresses = [(HOST, sentinel.port) for sentinel in servers.sentinels]
        manager = library.Sentinel(addresses, sentinel_kwargs=access, **access)
        clients = [manager.master_for(servers.SERVICE), *manager.sentinels]
    elif isinstance(servers, Cluster):
        node = servers.nodes[0]
        clients = [
            library.RedisCluster(HOST, node.port, decode_responses=True, **node.client_options)
        ]
    else:
        clients = [library.Redis(host=HOST, port=servers.port, **settings)]
    try:
        yield clients[0]
    finally:
        for client in clients:
            resolve(getattr(client, "aclose", client.close)())
