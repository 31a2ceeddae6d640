"""Timing several things in turns."""

import time
from statistics import median


def in_turns(calls, *, turns=8, each=100):
    """The samples of each named call, in seconds."""
    samples = {name: [] for name in calls}
    for _ in range(turns):
        for name, call in calls.items():
            for _ in range(each):
                samples[name].append(timed(call))
    return samples


def medians(calls, **how):
    return {name: median(samples) for name, samples in in_turns(calls, **how).items()}


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
