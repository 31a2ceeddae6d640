"""Sharing a few connections to one server among any number of callers."""

import asyncio
import queue
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Protocol

from redis.exceptions import ConnectionError as RedisConnectionError

from redis_store.transport.wires import Wire


class Pool(Protocol):
    async def exchange(self, commands: Sequence[bytes]) -> list[Any]:
        """Sends the commands on one connection, in order."""

    async def reset(self) -> None:
        """Closes the idle connections, which may lead to a server that is gone or demoted."""

    async def close(self) -> None: ...


class ThreadPool:
    """Each caller has a connection to itself, or waits its turn for one."""

    MOST_CONNECTIONS = 32

    def __init__(self, connect: Callable[[], Wire]) -> None:
        self._connect = connect
        self._idle: queue.SimpleQueue[Wire] = queue.SimpleQueue()
        self._made = count()

    async def exchange(self, commands: Sequence[bytes]) -> list[Any]:
        try:
            wire = self._idle.get_nowait()
        except queue.Empty:
            wire = self._connect() if next(self._made) < self.MOST_CONNECTIONS else self._idle.get()
        try:
            return await wire.exchange(commands)
        finally:
            self._idle.put(wire)

    async def reset(self) -> None:
        for _ in range(self._idle.qsize()):
            try:
                wire = self._idle.get_nowait()
            except queue.Empty:
                return
            await wire.close()
            self._idle.put(wire)

    close = reset


class BatchingPool:
    """Calls that wait together travel together.

    Carrier tasks do the I/O, so a caller that is cancelled never interrupts a shared connection.
    Several small batches in flight keep the client and the server busy at the same time.
    """

    MOST_CARRIERS = 4
    BATCH = 16

    def __init__(self, connect: Callable[[], Wire]) -> None:
        self._connect = connect
        self._loop = asyncio.get_running_loop()
        self._idle: list[Wire] = []
        self._carriers: set[asyncio.Task[Any]] = set()
        self._waiting: deque[tuple[Sequence[bytes], asyncio.Future[list[Any]]]] = deque()

    async def exchange(self, commands: Sequence[bytes]) -> list[Any]:
        replies: asyncio.Future[list[Any]] = self._loop.create_future()
        self._waiting.append((commands, replies))
        # One more carrier for each batch that begins.
        if len(self._waiting) % self.BATCH == 1 and len(self._carriers) < self.MOST_CARRIERS:
            wire = self._idle.pop() if self._idle else self._connect()
            self._carriers.add(self._loop.create_task(self._carry(wire)))
        return await replies

    async def _carry(self, wire: Wire) -> None:
        try:
            while self._waiting:
                await self._carry_batch(wire)
        finally:
            self._idle.append(wire)
            self._carriers.discard(asyncio.current_task())

    async def _carry_batch(self, wire: Wire) -> None:
        waiting = self._waiting
        size = min(len(waiting), max(self.BATCH, len(waiting) // 8))
        batch = [call for _ in range(size) if not (call := waiting.popleft())[1].done()]
        if not batch:
            return
        try:
            replies = await wire.exchange([command for sent, _ in batch for command in sent])
        except BaseException as error:
            # Those still waiting need the same server: let them all start their own recovery now.
            batch += waiting
            waiting.clear()
            is_cancelled = not isinstance(error, Exception)
            for _, future in batch:
                if not future.done():
                    future.set_exception(RedisConnectionError("closed") if is_cancelled else error)
            if is_cancelled:
                raise
            return
        start = 0
        for sent, future in batch:
            if not future.done():
                future.set_result(replies[start : start + len(sent)])
            start += len(sent)

    async def reset(self) -> None:
        for wire in self._idle[:]:
            await wire.close()

    async def close(self) -> None:
        if self._carriers:
            await asyncio.wait(self._carriers)
        await self.reset()
