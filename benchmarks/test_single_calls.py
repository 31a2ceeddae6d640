"""One caller. The sides take short turns, so that the machine's moods reach them alike."""

import operator
import time
from contextlib import ExitStack
from functools import partial
from itertools import product

import pytest

from benchmarks.shapes import SHAPES, TYPICAL
from benchmarks.works import NEW_ROWS, READS, TURNS, WORKS, Supply

PAIR = ["redis", "postgres"]
OTHER_SIDES = ["redis-async", "postgres-async", "sqlite", "redis-acl", "redis-cluster"]
NEEDS_OWN_SERVERS = {"redis-acl", "redis-cluster"}


def sides_of(shape, config):
    sides = PAIR + OTHER_SIDES if shape is TYPICAL else PAIR
    return [s for s in sides if not (config.option.redis_url and s in NEEDS_OWN_SERVERS)]


def pytest_generate_tests(metafunc):
    cases = [
        pytest.param(shape, work, side, id=f"{shape.name}-{work.name}-{side}-{turn}")
        for shape in SHAPES
        for work, turn, side in product(WORKS, range(TURNS), sides_of(shape, metafunc.config))
        if not (work.name == "page half way down" and shape.tenants > 1)
    ]
    metafunc.parametrize(("shape", "work", "side"), cases)


class Loaded:
    def __init__(self, rig, shape, stores):
        self.shape, self.stores = shape, stores
        stored = stores.load(shape.stream(), rig.rows)
        new = stores.prepare(shape.stream(seed=1), NEW_ROWS * (3 if shape is TYPICAL else 1))
        stores.settle()
        # Interfaces to one copy of the data share a supply, so that no row is added twice.
        by_copy = {}
        self.supplies = {
            side: by_copy.setdefault(
                side.removesuffix("-async").removesuffix("-acl"), Supply(stored, new)
            )
            for side in stores
        }
        self._check_agreement(rig, stored, new)

    def _check_agreement(self, rig, stored, new):
        for work in (work for work in WORKS if work.is_read):
            tenant, arguments, keywords = work.arguments(Supply(stored, new))
            results = []
            for side, store in self.stores.items():
                result = getattr(store.for_tenant(tenant), work.method)(*arguments, **keywords)
                results.append(rig.run(result) if side.endswith("-async") else result)
            assert all(result == results[0] for result in results), work.name


@pytest.fixture(scope="module")
def data_for(rig, pytestconfig):
    """Keeps one data set loaded at a time."""
    with ExitStack() as stack:
        current = None

        def data_for(shape):
            nonlocal current
            if current is None or current.shape is not shape:
                stack.close()
                current = Loaded(
                    rig, shape, stack.enter_context(rig.stores(*sides_of(shape, pytestconfig)))
                )
            return current

        yield data_for


def test_single_call(request, rig, report, data_for, shape, work, side):
    data = data_for(shape)
    # The baseline's slowest queries get few calls; ours need more to show their p99.
    rounds = READS if work.is_read and side.startswith("redis") else work.calls

    def next_call():
        tenant, arguments, keywords = work.arguments(data.supplies[side])
        method = getattr(data.stores[side].for_tenant(tenant), work.method)
        return (partial(method, *arguments, **keywords),), {}

    async def time_in_loop():
        """pytest-benchmark would time starting the loop too."""
        samples = []
        for _ in range(rounds + 1):
            [call], _ = next_call()
            started = time.perf_counter()
            await call()
            samples.append(time.perf_counter() - started)
        return samples[1:]

    pair = report.pairs[shape.name, work.name]
    pair.required = work.required
    if side.endswith("-async"):
        pair.samples[side] += rig.run(time_in_loop())
    else:
        benchmark = request.getfixturevalue("benchmark")
        benchmark.pedantic(operator.call, setup=next_call, rounds=rounds, warmup_rounds=1)
        pair.samples[side] += benchmark.stats.stats.data
