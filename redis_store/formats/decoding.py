"""Parsing stored values, one or a page at a time. `damage` is the message for a bad one."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import DecodeError

from redis_store.errors import StoreError

T = TypeVar("T")

_ARRAY_32 = b"\xdd"


def unpack(decode: Callable[[bytes], T], stored: bytes, damage: str) -> T:
    try:
        return decode(stored)
    except (DecodeError, UnicodeError) as error:
        raise StoreError(damage) from error


def json_array(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)


def msgpack_array(items: Sequence[bytes]) -> bytes:
    return b"".join((_ARRAY_32, len(items).to_bytes(4), *items))
