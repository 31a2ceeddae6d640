"""Positions in time-ordered indexes: as bytes that sort, and as cursors that callers hold."""

import struct
from base64 import b64decode, urlsafe_b64encode
from datetime import UTC, datetime, timedelta
from uuid import UUID

NEVER = b"\xff" * 8
_YEAR_ONE = datetime.min.replace(tzinfo=UTC)
_pack_stamp = struct.Struct(">Q").pack
_MAX_CURSOR_LENGTH = 1400


def to_stamp(time: datetime) -> bytes:
    """Five bytes of seconds since year 1 and three of microseconds. See stamps.lua."""
    since = time - _YEAR_ONE
    return _pack_stamp((since.days * 86400 + since.seconds) << 24 | since.microseconds)


def from_stamp(stamp: bytes) -> datetime:
    seconds, microseconds = divmod(int.from_bytes(stamp[:8]), 1 << 24)
    return _YEAR_ONE + timedelta(0, seconds, microseconds)


def row_id(requested_at: datetime, run_id: UUID, request_id: str) -> bytes:
    """Names a row within its tenant. Byte order is the order of listings."""
    return to_stamp(requested_at) + run_id.bytes + request_id.encode()


def to_cursor(position: bytes) -> str:
    return urlsafe_b64encode(position).rstrip(b"=").decode()


def from_cursor(cursor: str) -> bytes:
    try:
        if len(cursor) <= _MAX_CURSOR_LENGTH:
            position = b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
            if len(position) > len(NEVER) and from_stamp(position):
                return position
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError("must be the cursor of an item from the same listing")
