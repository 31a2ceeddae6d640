"""PostgreSQL through psycopg (one held connection) and asyncpg (a pool).

Every statement is prepared, runs alone in one round trip, and returns binary results.
"""

from functools import cache
from operator import attrgetter

import asyncpg
import psycopg
from pydantic_core import to_json

from benchmarks.sql.store import COLUMNS, FIELDS, SCHEMA, SqlStore, blocking_store, records

_TYPES = ("text", "uuid", *["text"] * 4, "bigint", *["timestamptz"] * 3, "uuid")
_NAMES = ", ".join(FIELDS)
_values = attrgetter(*FIELDS)

# Updating the run locks it, so that it cannot close or vanish under its new rows.
_ADD = f"""
WITH given ({_NAMES}) AS ({{source}}),
waiting AS (
    UPDATE runs SET status = 'AwaitingInput' FROM given g
    WHERE (runs.tenant_id, runs.run_id, runs.session_id) = (g.tenant_id, g.run_id, g.session_id)
        AND status IN ('Running', 'AwaitingInput')
    RETURNING runs.tenant_id, runs.run_id, runs.session_id),
fitting AS (SELECT given.* FROM given JOIN waiting USING (tenant_id, run_id, session_id)),
added AS (
    INSERT INTO requests ({_NAMES}) SELECT {_NAMES} FROM fitting
    ON CONFLICT DO NOTHING RETURNING 1)
SELECT (SELECT count(*) FROM fitting), (SELECT count(*) FROM added)"""
_ADD_MANY = _ADD.format(
    source=f"""SELECT * FROM json_to_recordset($1::json)
        AS t ({", ".join(f"{name} {kind}" for name, kind in zip(FIELDS, _TYPES, strict=True))})"""
)
_ADD_ONE = f"""
WITH waiting AS (
    UPDATE runs SET status = 'AwaitingInput'
    WHERE (tenant_id, run_id, session_id) = ($1, $2, $4) AND status IN ('Running', 'AwaitingInput')
    RETURNING 1),
added AS (
    INSERT INTO requests ({_NAMES})
    SELECT {", ".join(f"${n}::{kind}" for n, kind in enumerate(_TYPES, 1))} FROM waiting
    ON CONFLICT DO NOTHING RETURNING 1)
SELECT (SELECT count(*) FROM waiting), (SELECT count(*) FROM added)"""


@cache
def _expire(limit):
    return f"""
        UPDATE requests r SET closed_at = $1 WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM requests WHERE closed_at IS NULL AND expires_at <= $1
            ORDER BY expires_at LIMIT {max(limit, 0)} FOR UPDATE SKIP LOCKED))
        RETURNING {COLUMNS}"""


def _settings(schema, fsync):
    return {
        "search_path": schema,
        "timezone": "UTC",
        "synchronous_commit": "on" if fsync else "off",
        "jit": "off",
        "random_page_cost": "1.1",
        "plan_cache_mode": "force_generic_plan",
    }


class _Postgres(SqlStore):
    async def fetch_records(self, sql, *arguments):
        return records(await self.fetch(sql, *arguments))

    async def add(self, given):
        given = list(given)
        if len(given) == 1:
            [(fitting, added)] = await self.fetch(_ADD_ONE, *_values(given[0]))
        else:
            [(fitting, added)] = await self.fetch(_ADD_MANY, to_json(given).decode())
        if fitting < len(given):
            await self.explain_refusal(given)
        return added

    async def expire(self, now, limit):
        return await self.fetch_records(_expire(limit), now)


class _Psycopg(_Postgres):
    def __init__(self, dsn, schema, fsync=False):
        self._schema = schema
        options = " ".join(f"-c {name}={value}" for name, value in _settings(schema, fsync).items())
        self._connection = psycopg.connect(dsn, autocommit=True, options=options)
        self._cursor = psycopg.RawCursor(self._connection)

    async def fetch(self, sql, *arguments):
        return self._cursor.execute(sql, arguments, prepare=True, binary=True).fetchall()

    async def insert(self, table, rows):
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    async def create(self):
        types = {"text": 'text COLLATE "C"', "uuid": "uuid", "time": "timestamptz", "json": "json"}
        tables = SCHEMA.format(**types, runs_options="WITH (fillfactor = 85)")
        self._connection.execute(f"CREATE SCHEMA {self._schema}; {tables}")

    async def tidy(self):
        """Fresh statistics and visibility maps, and no dead rows."""
        self._connection.execute("VACUUM (ANALYZE, FREEZE) runs, requests, events")

    async def drop(self):
        self._connection.execute(f"DROP SCHEMA {self._schema} CASCADE")

    async def close(self):
        self._connection.close()


PostgresStore = blocking_store(_Psycopg)


class AsyncPostgresStore(_Postgres):
    @classmethod
    async def connect(cls, dsn, schema, fsync=False, size=8):
        async def keep_session(_):
            """The default resets it on each release, which costs a round trip."""

        store = cls()
        store._pool = await asyncpg.create_pool(
            dsn, min_size=size, max_size=size, reset=keep_session,
            server_settings=_settings(schema, fsync),
        )  # fmt: skip
        return store

    async def fetch(self, sql, *arguments):
        return await self._pool.fetch(sql, *arguments)

    async def insert(self, table, rows):
        await self._pool.copy_records_to_table(table, records=rows)

    async def aclose(self):
        await self._pool.close()
