"""What differs between threads and asyncio. With threads, every wait blocks: see blocking.py."""

import asyncio
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextvars import copy_context
from typing import Any, Generic, Protocol, TypeVar

from redis_store.blocking import Job, finish

T = TypeVar("T")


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

    async def isolated(self, job: Job[T]) -> T:
        """Runs the job in a copy of the current context."""

    def mailbox(self) -> Mailbox[Any]: ...

    def spawn(self, job: Job[None], name: str) -> Task: ...


class Local(Generic[T]):
    """One value for each process, or for each event loop."""

    def __init__(self, make: Callable[[], T], owner: Callable[[], object] = os.getpid) -> None:
        self._make, self._owner = make, owner
        self._values: dict[object, T] = {}

    def get(self) -> T:
        owner = self._owner()
        try:
            return self._values[owner]
        except KeyError:
            value = self._values.setdefault(owner, self._make())
            for other in list(self._values):
                is_live_loop = (
                    isinstance(other, asyncio.AbstractEventLoop) and not other.is_closed()
                )
                if other != owner and not is_live_loop:
                    self._values.pop(other, None)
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
    owner = staticmethod(os.getpid)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def gather(self, jobs: Iterable[Job[T]]) -> list[T]:
        return [await job for job in jobs]

    async def isolated(self, job: Job[T]) -> T:
        return copy_context().run(finish, job)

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
    owner = staticmethod(asyncio.get_running_loop)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def gather(self, jobs: Iterable[Job[T]]) -> list[T]:
        jobs = list(jobs)
        return [await jobs[0]] if len(jobs) == 1 else await asyncio.gather(*jobs)

    async def isolated(self, job: Job[T]) -> T:
        return await asyncio.create_task(job)

    def mailbox(self) -> Mailbox[Any]:
        return _LoopMailbox()

    def spawn(self, job: Job[None], name: str) -> Task:
        return _LoopTask(job, name)
