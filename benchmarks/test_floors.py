"""Where a call's time goes, and how fast it could be if our Lua and Python cost nothing."""

from statistics import mean

import pytest

from benchmarks.report import duration, times
from benchmarks.shapes import TYPICAL
from benchmarks.timing import in_turns
from benchmarks.works import NEW_ROWS, TURNS, WORKS, Supply, caller

PROFILED = ("first page of 50", "list_by_run")  # and every write


def seconds_on_server(server):
    """In all, and in the commands alone, without the scripts that call them."""
    spent = {name: stats["usec"] / 1e6 for name, stats in server.admin.info("commandstats").items()}
    commands = sum(
        seconds for name, seconds in spent.items() if "eval" not in name and "|" not in name
    )
    return sum(seconds for name, seconds in spent.items() if "eval" in name) or commands, commands


def test_floors(rig, report):
    if not rig.server:
        pytest.skip("resets the server's statistics")
    with rig.stores("redis", "postgres") as stores:
        stored = stores.load(TYPICAL.stream(), rig.rows)
        new = stores.prepare(TYPICAL.stream(seed=1), NEW_ROWS)
        stores.settle()
        supplies = {side: Supply(stored, new) for side in stores}
        wire = rig.server.admin.connection_pool.get_connection()

        def ping():
            wire.send_packed_command([b"PING\r\n"], False)
            wire.read_response()

        for work in (work for work in WORKS if work.name in PROFILED or not work.is_read):
            calls = {side: caller(stores[side], work, supplies[side]) for side in stores}
            rig.server.admin.config_resetstat()
            samples = in_turns(calls | {"ping": ping}, turns=TURNS, each=work.calls)
            ours, theirs, trip = map(mean, samples.values())
            on_server, commands = (s / len(samples["redis"]) for s in seconds_on_server(rig.server))
            report.row(
                "Where the time goes, in means",
                work=work.name,
                bare_round_trip=duration(trip),
                Redis_commands=duration(commands),
                Lua=duration(on_server - commands),
                Python_and_transfer=duration(ours - trip - on_server),
                PostgreSQL_in_all=duration(theirs),
                ratio_if_Lua_and_Python_were_free=times(theirs / (trip + commands)),
            )
        rig.server.admin.connection_pool.release(wire)
