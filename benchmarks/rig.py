"""The servers of a run, and stores on them that are loaded with the same data."""

import asyncio
import gc
import os
import platform
import tempfile
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from uuid import uuid4

import psycopg

from benchmarks.shapes import take
from benchmarks.sql.postgres import AsyncPostgresStore, PostgresStore
from benchmarks.sql.sqlite import SqliteStore
from redis_store import AsyncRedisRequestStore, RedisRequestStore
from tests.support.servers import Cluster, Postgres, Server

# Both sides log every write and flush the log in the background. Neither rewrites it mid-run.
LOGGED = {"appendonly": "yes", "appendfsync": "everysec", "auto_aof_rewrite_percentage": 0}
POSTGRES = {"shared_buffers": "2GB", "max_wal_size": "16GB", "checkpoint_timeout": "1h"}


class Rig:
    def __init__(self, stack, rows, redis_url=None, postgres_dsn=None):
        self.rows = rows
        self.server = None if redis_url else stack.enter_context(Server(**LOGGED))
        self.postgres = None if postgres_dsn else stack.enter_context(Postgres(**POSTGRES))
        self.url, self.dsn = redis_url or self.server.url, postgres_dsn or self.postgres.dsn
        self.run = stack.enter_context(asyncio.Runner()).run

    def describe(self):
        with psycopg.connect(self.dsn) as connection:
            postgres = connection.execute("SHOW server_version").fetchone()[0].split()[0]
        ours = "your server, as it is configured"
        if self.server:
            ours = (
                f"{self.server.admin.info()['redis_version']}, appendonly yes, appendfsync everysec"
            )
        libraries = ("redis", "hiredis", "msgspec", "pydantic", "psycopg", "asyncpg")
        return {
            "machine": f"{os.cpu_count()} cores, {platform.machine()}",
            "Python": platform.python_version(),
            "Redis": ours,
            "PostgreSQL": f"{postgres}, synchronous_commit off",
            "libraries": ", ".join(f"{name} {version(name)}" for name in libraries),
            "open rows": f"{self.rows:,}",
        }

    @contextmanager
    def stores(self, *sides, fsync=False):
        """Empty stores by name, in a scratch namespace and schema that go afterwards."""
        with ExitStack() as stack:
            name = f"bench_{uuid4().hex[:4]}"
            stores = Stores({side: self._open(stack, side, name, fsync) for side in sides})
            stores.name = name
            yield stores

    def _open(self, stack, side, name, fsync):
        if side == "postgres":
            store = PostgresStore(self.dsn, name, fsync)
            stack.callback(store.close)
            store.create()
            stack.callback(store.drop)
        elif side == "sqlite":
            store = SqliteStore(f"{stack.enter_context(tempfile.TemporaryDirectory())}/db", fsync)
            stack.callback(store.close)
            store.create()
        elif side.endswith("-async"):
            store = self.run(self._open_async(side, name, fsync))
            stack.callback(lambda: self.run(store.aclose()))
        elif side == "redis-acl":
            store = RedisRequestStore.from_url(self.server.restricted_url(name), namespace=name)
            stack.callback(store.close)
        elif side == "redis-cluster":
            store = RedisRequestStore.from_url(stack.enter_context(Cluster(**LOGGED)).url)
            stack.callback(store.close)
        else:
            store = RedisRequestStore.from_url(self.url, namespace=name)
            stack.callback(store.drop_namespace)
        return store

    async def _open_async(self, side, name, fsync):
        if side == "postgres-async":
            return await AsyncPostgresStore.connect(self.dsn, name, fsync)
        return await AsyncRedisRequestStore.from_url(self.url, namespace=name).__aenter__()


class Stores(dict):
    """The async and restricted stores are other ways to the data of `redis` and `postgres`."""

    name: str

    def copies(self):
        return [s for side, s in self.items() if not side.endswith(("-async", "-acl"))]

    def load(self, stream, rows):
        runs, records = take(stream, rows)
        for store in self.copies():
            store.add_runs(runs)
            for start in range(0, len(records), 1000):
                store.add(records[start : start + 1000])
        return records

    def prepare(self, stream, rows):
        """Registers runs, and returns rows for them that are still to be added."""
        runs, records = take(stream, rows)
        for store in self.copies():
            store.add_runs(runs)
        return records

    def settle(self):
        for store in self.copies():
            if hasattr(store, "tidy"):
                store.tidy()
        gc.collect()
        gc.freeze()  # the test data is not the collector's business, on either side
