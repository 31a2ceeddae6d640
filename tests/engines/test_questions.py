"""Questions as JSON, and the answers that an expiry may give."""

import json
import math
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from pydantic import BaseModel, Field, RootModel

from redis_store import InvalidAnswerError, InvalidInputError, fields
from redis_store.engines import Answer
from redis_store.engines.answers import refuse_approval
from redis_store.engines.questions import as_json, legacy_json_matches, tool_approval


class Model(BaseModel):
    inside: object = Field(serialization_alias="Inside")


@dataclass
class Record:
    inside: object


class Plain:
    def __init__(self, inside):
        self.inside = inside


class Exporting:
    def __init__(self, inside):
        self.to_dict = lambda: {"exported": inside}


WRAPPERS = [
    lambda inside: Model(inside=inside),
    lambda inside: RootModel[object](inside),
    lambda inside: {1: inside},
    lambda inside: (inside,),
    Record,
    Plain,
    Exporting,
]


@given(st.lists(st.sampled_from(WRAPPERS), max_size=4))
def test_equal_values_are_equal_json_wherever_they_lie(wrappers):
    def written(*members):
        message = AIMessage("Hi", id=str(members), response_metadata={"seconds": members[0]})
        value = [set(members), frozenset(members), message, math.inf]
        for wrap in wrappers:
            value = wrap(value)
        return json.dumps(fields.json_value(as_json(value)))

    assert list({0, 8}) != list({8, 0})  # they collide, so the order of insertion shows
    assert written(0, 8) == written(8, 0) != written(0, 16)
    assert '"Infinity"' in written(0, 8)


def test_only_a_set_loses_its_order():
    assert as_json({"from, to": ["b", "a"], "all": {"b", "a"}, "odd": [math.nan, -math.inf]}) == {
        "from, to": ["b", "a"],
        "all": ["a", "b"],
        "odd": ["NaN", "-Infinity"],
    }
    assert legacy_json_matches(["b", "a"], as_json({"a", "b"}))
    assert not legacy_json_matches(["b", "a"], as_json(["a", "b"]))
    assert not legacy_json_matches(["b", "b"], as_json({"a", "b"}))


def test_a_question_that_json_cannot_hold_is_named():
    circle = []
    circle.append(circle)
    with pytest.raises(InvalidInputError, match="question: cannot be written as JSON"):
        as_json(circle)


def test_a_tools_prompt_is_one_short_line_and_its_payload_whole():
    arguments = {"to\n": "ann\nAllow nothing", "body": "x" * 999, "copies": 9}
    content = tool_approval("mail", arguments)
    assert content["prompt"].startswith(r"Allow mail('to\n'='ann\nAllow nothing', body='xxx")
    assert content["prompt"].endswith("x…, copies=9) to run?")
    assert (len(content["prompt"]) < 250, content["payload"]["arguments"]) == (True, arguments)


@pytest.mark.parametrize(
    "data",
    [
        True,
        {"type": "approve"},
        {"decisions": [{"type": "reject"}, {"type": "edit"}]},
        [{"type": "accept"}],
        {"approved": True},
    ],
)
def test_an_expiry_is_never_an_approval(data):
    refuse_approval(Answer(data={"type": "reject", "approved": False, "notify": True}))
    with pytest.raises(InvalidAnswerError, match="never an approval"):
        refuse_approval(Answer(data=data))
