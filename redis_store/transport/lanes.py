"""Tokens that let the server recognise a call that is sent again. See lua/include/once.lua."""

import os
from collections import defaultdict
from time import monotonic

from redis_store.storage.keys import Partition

# The server keeps a lane's receipt for an hour from its first use.
_LANE_LIFE = 600


class Lane:
    """Carries one call at a time, so the server needs only its latest receipt."""

    __slots__ = ("id", "number", "retires_at")

    def __init__(self) -> None:
        self.id = os.urandom(8).hex().encode()
        self.number = 0
        self.retires_at = monotonic() + _LANE_LIFE

    def next_token(self) -> bytes:
        self.number += 1
        return b"%b%010d" % (self.id, self.number)


class Lanes:
    def __init__(self) -> None:
        self.idle: defaultdict[Partition, list[Lane]] = defaultdict(list)

    def take(self, partition: Partition) -> Lane:
        idle = self.idle[partition]
        try:
            while (lane := idle.pop()).retires_at < monotonic():
                pass
        except IndexError:
            return Lane()
        return lane
