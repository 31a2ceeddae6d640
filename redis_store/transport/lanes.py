"""Tokens that let the server recognise a call that is sent again. See lua/include/once.lua."""

import os
from time import monotonic

# The server keeps a lane's receipt for an hour from its first use.
_LANE_LIFE = 600


class Lane:
    """Carries one call at a time, so the server needs only its latest receipt."""

    __slots__ = ("_number", "home", "id", "retires_at")

    def __init__(self, home: list["Lane"]) -> None:
        self.home = home  # where it waits between calls
        self.id = os.urandom(8).hex().encode()
        self.retires_at = monotonic() + _LANE_LIFE
        self._number = 0

    def next_token(self) -> bytes:
        self._number += 1
        return b"%b%010d" % (self.id, self._number)


def take_lane(idle: list[Lane]) -> Lane:
    try:
        while (lane := idle.pop()).retires_at < monotonic():
            pass
    except IndexError:
        return Lane(idle)
    return lane
