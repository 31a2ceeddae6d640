"""The store for threads."""

from typing import Any, Self, Unpack

from redis_store.blocking import blocking, finish
from redis_store.store.async_store import AsyncRedisRequestStore
from redis_store.store.backend import Backend, StoreOptions
from redis_store.transport import sources
from redis_store.transport.runtime import Threads


def _open(source: sources.Source, options: StoreOptions) -> AsyncRedisRequestStore:
    return finish(AsyncRedisRequestStore._view(Backend(source, Threads(), **options)).__aenter__())


class RedisRequestStore:
    """The request store. It connects at once, can be shared by threads, and survives `fork`."""

    def __init__(self, client: Any, **options: Unpack[StoreOptions]) -> None:
        """Connects with the settings of a redis-py client, which it leaves untouched."""
        self._async = _open(sources.from_client(client, is_async=False), options)

    @classmethod
    def from_url(cls, url: str, **options: Unpack[StoreOptions]) -> Self:
        return cls._over(_open(sources.from_url(url, is_async=False), options))

    @classmethod
    def _over(cls, inner: AsyncRedisRequestStore) -> Self:
        store = object.__new__(cls)
        store._async = inner
        return store

    def for_tenant(self, tenant_id: str) -> Self:
        """A view that is bound to one tenant and shares this store's connections."""
        return self._over(self._async.for_tenant(tenant_id))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = blocking(AsyncRedisRequestStore.aclose)
    add = blocking(AsyncRedisRequestStore.add)
    list = blocking(AsyncRedisRequestStore.list)
    count = blocking(AsyncRedisRequestStore.count)
    list_by_run = blocking(AsyncRedisRequestStore.list_by_run)
    mark_answered = blocking(AsyncRedisRequestStore.mark_answered)
    expire = blocking(AsyncRedisRequestStore.expire)
    list_stranded = blocking(AsyncRedisRequestStore.list_stranded)
    add_runs = blocking(AsyncRedisRequestStore.add_runs)
    get_run = blocking(AsyncRedisRequestStore.get_run)
    close_run = blocking(AsyncRedisRequestStore.close_run)
    erase_run = blocking(AsyncRedisRequestStore.erase_run)
    erase_session = blocking(AsyncRedisRequestStore.erase_session)
    erase_tenant = blocking(AsyncRedisRequestStore.erase_tenant)
    purge = blocking(AsyncRedisRequestStore.purge)
    stats = blocking(AsyncRedisRequestStore.stats)
    check = blocking(AsyncRedisRequestStore.check)
    repair = blocking(AsyncRedisRequestStore.repair)
    export_namespace = blocking(AsyncRedisRequestStore.export_namespace)
    export_tenant = blocking(AsyncRedisRequestStore.export_tenant)
    import_lines = blocking(AsyncRedisRequestStore.import_lines)
    drop_namespace = blocking(AsyncRedisRequestStore.drop_namespace)
