"""A short seeded round of each safe set-up, and proof that the checker can fail."""

import pytest

from tests.chaos import history
from tests.chaos.faults import SAFE, WEAK
from tests.chaos.rounds import play


@pytest.mark.parametrize(("name", "faults"), list(zip(SAFE, [4, 6, 2, 2], strict=True)))
def test_nothing_acknowledged_is_lost(name, faults):
    counts, violations = play(SAFE[name], seed=7, faults=faults)
    assert not any(violations.values()), violations
    assert counts["answers"] > 20
    assert counts["requests"] > counts["answers"]


def test_the_checker_catches_a_server_that_forgets():
    _, violations = play(WEAK["one server, no persistence"], seed=7, faults=1)
    assert violations["lost requests"] > 0
    assert violations["lost answers"] > 0


KEY = ("t", "s", "q")


def event(name, at=0, **details):
    return {"event": name, "key": list(KEY), "at": at, **details}


def handled(attempt, began, ended, text="t yes"):
    details = {"attempt": attempt, "text": text}
    return [event("handler began", began, **details), event("handler ended", ended, **details)]


SOUND = [event("published"), event("accepted", text="t yes"), *handled("1", 0, 0.1)]


@pytest.mark.parametrize(
    ("events", "stored", "expected"),
    [
        (SOUND, {KEY: "t yes"}, set()),
        (SOUND[:1], {}, {"lost requests"}),
        (SOUND[1:], {}, {"lost answers"}),
        (SOUND[:3], {KEY: "t yes"}, {"undelivered"}),
        ([*SOUND, event("refused as expired")], {KEY: "t yes"}, {"two outcomes"}),
        ([*SOUND, *handled("2", 1, 2, None)], {KEY: "t yes"}, {"two outcomes"}),
        ([*SOUND, event("listed", prompt="other")], {KEY: "t yes"}, {"leaks"}),
        ([*SOUND, *handled("2", 0.05, 0.2)], {KEY: "t yes"}, {"two leases"}),
    ],
)
def test_the_checker_knows_each_violation(events, stored, expected):
    assert {kind for kind, number in history.check(events, stored).items() if number} == expected
