"""The `decision` field of a row's hash: a MessagePack head, and then the answer as JSON."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from msgspec import Struct, msgpack

from redis_store.formats import answers, records, rows
from redis_store.formats.codes import Ending
from redis_store.formats.decoding import msgpack_array, unpack

_HEAD = len(records.DECISION.prefix) + sum(part.width or 0 for part in records.DECISION.parts)
ANSWERED = ord(Ending.ANSWERED)


class Decision(Struct, array_like=True, gc=False):
    """A records.Decision as MessagePack reads it, in which a code is a number."""

    ending: int
    progress: int
    at: datetime
    has_run: bool
    run_id: UUID


_decisions, _decision = msgpack.Decoder(list[Decision]), msgpack.Decoder(Decision)


def parse(stored: Sequence[bytes]) -> list[Decision]:
    heads = msgpack_array([decision[:_HEAD] for decision in stored])
    return unpack(_decisions.decode, heads, rows.DAMAGE)


def parse_one(stored: bytes) -> Decision:
    return unpack(_decision.decode, stored[:_HEAD], rows.DAMAGE)


def parse_answers(stored: Sequence[bytes]) -> list[answers.Answer | None]:
    return answers.parse([decision[_HEAD:] for decision in stored])


def answer_of(stored: bytes) -> bytes:
    return stored[_HEAD:]


def with_answer(stored: bytes, answer: bytes) -> bytes:
    return stored[:_HEAD] + answer


def lacks_answer(stored: bytes) -> bool:
    """Then the row's `large_answer` has it."""
    return len(stored) == _HEAD and stored[len(records.DECISION.prefix)] == ANSWERED
