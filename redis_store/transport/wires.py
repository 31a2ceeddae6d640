"""One redis-py connection, sync or async, behind one interface."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

import hiredis
from redis.exceptions import ResponseError
from redis.exceptions import TimeoutError as RedisTimeoutError

Argument = bytes | str | int
pack = cast(Callable[[tuple[Argument, ...]], bytes], hiredis.pack_command)


class Wire(Protocol):
    async def exchange(self, commands: Sequence[bytes]) -> list[Any]:
        """Sends packed commands together. An error reply is returned; a lost connection raises."""

    async def receive(self, timeout: float) -> Any:
        """The next pushed message, or None when the time is up."""

    async def close(self) -> None:
        """The next exchange connects again."""


class BlockingWire:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._is_open = False

    async def exchange(self, commands: Sequence[bytes]) -> list[Any]:
        connection = self._connection
        replies: list[Any] = []
        try:
            if not self._is_open:
                connection.connect()  # only this asks Sentinel where the primary is
                self._is_open = True
            connection.send_packed_command((b"".join(commands),), False)
            for _ in commands:
                try:
                    replies.append(connection.read_response())
                except ResponseError as error:
                    replies.append(error)
        except BaseException:
            await self.close()  # or the next call would read this one's reply
            raise
        return replies

    async def receive(self, timeout: float) -> Any:
        if self._is_open and self._connection.can_read(timeout):
            return self._connection.read_response()
        return None

    async def close(self) -> None:
        self._is_open = False
        self._connection.disconnect()


class AsyncWire:
    """Times whole exchanges, because a timer for each reply would cost more than reading it."""

    def __init__(self, connection: Any, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout

    async def exchange(self, commands: Sequence[bytes]) -> list[Any]:
        connection = self._connection
        replies: list[Any] = []
        try:
            async with asyncio.timeout(self._timeout):
                if not connection.is_connected:
                    await connection.connect()
                await connection.send_packed_command(b"".join(commands), False)
                for _ in commands:
                    try:
                        replies.append(await connection.read_response())
                    except ResponseError as error:
                        replies.append(error)
        except BaseException as error:
            await self.close()
            if isinstance(error, TimeoutError):
                raise RedisTimeoutError(f"no reply within {self._timeout:g} s") from None
            raise
        return replies

    async def receive(self, timeout: float) -> Any:
        return await self._connection.read_response(timeout=timeout)

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)
