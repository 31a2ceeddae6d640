"""SQLite in WAL mode, inside the process."""

import sqlite3
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import attrgetter
from uuid import UUID

from benchmarks.sql.store import COLUMNS, FIELDS, SCHEMA, SqlStore, blocking_store, records

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_values = attrgetter(*FIELDS)
_run = attrgetter("tenant_id", "run_id", "session_id")

sqlite3.register_adapter(UUID, attrgetter("bytes"))
sqlite3.register_adapter(datetime, lambda time: (time - _EPOCH) // _MICROSECOND)

_THE_RUN = "tenant_id = ?1 AND run_id = ?2 AND status IN ('Running', 'AwaitingInput')"
_WAIT = f"UPDATE runs SET status = 'AwaitingInput' WHERE {_THE_RUN} AND session_id = ?3"
_ADD = f"""INSERT OR IGNORE INTO requests SELECT {"?, " * len(FIELDS)} NULL FROM runs
    WHERE {_THE_RUN} AND session_id = ?4"""
_EXPIRE = f"""UPDATE requests SET closed_at = $1 WHERE rowid IN (
        SELECT rowid FROM requests WHERE closed_at IS NULL AND expires_at <= $1
        ORDER BY expires_at LIMIT $2)
    RETURNING {COLUMNS.replace("r.", "")}"""


@cache
def _numbered(sql):
    return sql.replace("$", "?")


def _time(micros):
    return None if micros is None else _EPOCH + timedelta(0, 0, micros)


class _Sqlite(SqlStore):
    def __init__(self, path, fsync=False):
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = {"FULL" if fsync else "NORMAL"};
            PRAGMA foreign_keys = ON; PRAGMA cache_size = -1000000; PRAGMA mmap_size = 2000000000"""
        )

    async def create(self):
        types = {"text": "text", "uuid": "blob", "time": "integer", "json": "text"}
        self._db.executescript(SCHEMA.format(**types, runs_options="WITHOUT ROWID"))

    async def fetch(self, sql, *arguments):
        return self._db.execute(_numbered(sql), arguments).fetchall()

    async def fetch_records(self, sql, *arguments):
        return records(
            (
                tenant, UUID(bytes=run), *texts, _time(requested), _time(expires), _time(answered),
                response and UUID(bytes=response), _time(closed),
            )
            for tenant, run, *texts, requested, expires, answered, response, closed
            in await self.fetch(sql, *arguments)
        )  # fmt: skip

    async def insert(self, table, rows):
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows
            )

    async def add(self, given):
        given = list(given)
        runs = set(map(_run, given))
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            waiting = self._db.executemany(_WAIT, runs).rowcount
            added = self._db.executemany(_ADD, map(_values, given)).rowcount
        if waiting < len(runs):
            await self.explain_refusal(given)
        return max(added, 0)

    async def expire(self, now, limit):
        return await self.fetch_records(_EXPIRE, now, max(limit, 0))

    async def tidy(self):
        self._db.executescript("ANALYZE; PRAGMA wal_checkpoint(TRUNCATE)")

    async def close(self):
        self._db.close()


SqliteStore = blocking_store(_Sqlite)
