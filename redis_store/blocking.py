"""Sync interfaces made from async code.

All logic is written once, as coroutines. Where each wait in one blocks instead of suspending, it
runs to its end in a single step, with no event loop.
"""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")
Job = Coroutine[Any, Any, T]


def finish(job: Job[T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        job.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    job.close()
    raise RuntimeError("a blocking call tried to suspend")


def blocking(method: Callable[Concatenate[Any, P], Job[T]]) -> Callable[Concatenate[Any, P], T]:
    """The sync twin of an async method, for a class that keeps the async object in `_async`."""

    @functools.wraps(method)
    def twin(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._async, *args, **kwargs))

    return twin
