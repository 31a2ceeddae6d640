"""What differs between threads and asyncio, so that everything else is written once.

All logic is written as coroutines. On the thread runtime each of its waits blocks instead of
suspending, so such a coroutine runs to its end in a single step, with no event loop.
"""

import asyncio
import functools
import os
import queue
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

T = TypeVar("T")
P = ParamSpec("P")
Job = Coroutine[Any, Any, T]


def finish(job: Job[T]) -> T:
    """Runs a coroutine of the thread runtime."""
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


class Mailbox(Protocol[T]):
    def put(self, item: T) -> None:
        """Safe from any thread and from a signal handler."""

    async def get(self, timeout: float | None = None) -> T | None:
        """None when the time is up."""

    def drain(self) -> list[T]: ...


class Task(Protocol):
    async def join(self) -> None: ...

    def cancel(self) -> None:
        """Interrupts a task. A thread has to end by itself."""


class Runtime(Protocol):
    is_async: bool

    def owner(self) -> object:
        """Whom connections belong to: they must not cross a fork or an event loop."""

    async def sleep(self, seconds: float) -> None: ...

    async def gather(self, jobs: Iterable[Job[T]]) -> list[T]: ...

    def mailbox(self) -> Mailbox[Any]: ...

    def spawn(self, job: Job[None], name: str) -> Task: ...


class Local(Generic[T]):
    """A value that is made anew whenever its owner changes."""

    def __init__(self, make: Callable[[], T], owner: Callable[[], object] = os.getpid) -> None:
        self._make, self._owner = make, owner
        self._values: dict[object, T] = {}

    def get(self) -> T:
        owner = self._owner()
        try:
            return self._values[owner]
        except KeyError:
            value = self._values.setdefault(owner, self._make())
            self._values = {owner: value}
            return value


class _ThreadMailbox(Generic[T]):
    def __init__(self) -> None:
        self._items: queue.SimpleQueue[T] = queue.SimpleQueue()

    def put(self, item: T) -> None:
        self._items.put(item)

    async def get(self, timeout: float | None = None) -> T | None:
        try:
            return self._items.get(timeout=timeout)
        except queue.Empty:
            return None

    def drain(self) -> list[T]:
        return [self._items.get() for _ in range(self._items.qsize())]


class _Thread:
    def __init__(self, job: Job[None], name: str) -> None:
        self._thread = threading.Thread(target=finish, args=(job,), name=name, daemon=True)
        self._thread.start()

    async def join(self) -> None:
        self._thread.join()

    def cancel(self) -> None:
        pass


class Threads:
    is_async = False

    def owner(self) -> object:
        return os.getpid()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def gather(self, jobs: Iterable[Job[T]]) -> list[T]:
        return [await job for job in jobs]

    def mailbox(self) -> Mailbox[Any]:
        return _ThreadMailbox()

    def spawn(self, job: Job[None], name: str) -> Task:
        return _Thread(job, name)


class _LoopMailbox(Generic[T]):
    def __init__(self) -> None:
        self._items: asyncio.Queue[T] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    def put(self, item: T) -> None:
        self._loop.call_soon_threadsafe(self._items.put_nowait, item)

    async def get(self, timeout: float | None = None) -> T | None:
        try:
            async with asyncio.timeout(timeout):
                return await self._items.get()
        except TimeoutError:
            return None

    def drain(self) -> list[T]:
        return [self._items.get_nowait() for _ in range(self._items.qsize())]


class _LoopTask:
    def __init__(self, job: Job[None], name: str) -> None:
        self._task = asyncio.create_task(job, name=name)

    async def join(self) -> None:
        await asyncio.wait([self._task])

    def cancel(self) -> None:
        self._task.cancel()


class Asyncio:
    is_async = True

    def owner(self) -> object:
        return asyncio.get_running_loop()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def gather(self, jobs: Iterable[Job[T]]) -> list[T]:
        jobs = list(jobs)
        return [await jobs[0]] if len(jobs) == 1 else await asyncio.gather(*jobs)

    def mailbox(self) -> Mailbox[Any]:
        return _LoopMailbox()

    def spawn(self, job: Job[None], name: str) -> Task:
        return _LoopTask(job, name)
