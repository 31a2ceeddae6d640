"""Checks what the processes were told against each other and against what is stored at the end."""

from collections import Counter, defaultdict
from itertools import combinations

KINDS = ("lost requests", "lost answers", "undelivered", "two outcomes", "leaks", "two leases")


def check(events, stored):
    """Counts violations. `stored` maps each request's key to its answer's text, or to None."""
    by_request, faults = defaultdict(list), Counter(dict.fromkeys(KINDS, 0))
    for event in events:
        by_request[tuple(event["key"])].append(event)

    for key in by_request.keys() | stored.keys():
        seen = defaultdict(list)
        for event in by_request[key]:
            seen[event["event"]].append(event)
        accepted = {event["text"] for event in seen["accepted"]}
        # None stands for an expiry.
        outcomes = accepted | {event["text"] for event in seen["handler began"]}
        outcomes |= {None} if seen["refused as expired"] else set()
        outcomes |= {stored[key]} if key in stored else set()
        texts = [event["prompt"] for event in seen["listed"]] + list(outcomes - {None})

        faults["lost requests"] += bool(seen["published"]) and key not in stored
        faults["lost answers"] += bool(accepted - {stored.get(key)})
        faults["undelivered"] += key in stored and not seen["handler ended"]
        faults["two outcomes"] += len(outcomes) > 1
        faults["leaks"] += any(text.split()[0] != key[0] for text in texts)
    faults["two leases"] = _overlapping_handlers(events)
    return dict(faults)


def _overlapping_handlers(events):
    """Handlers of one session may overlap only if the earlier one had lost its lease.

    That takes longer than a handler does, unless its worker was frozen.
    """
    spans = defaultdict(lambda: defaultdict(dict))
    for event in events:
        if "attempt" in event:
            spans[tuple(event["key"][:2])][event["attempt"]][event["event"]] = event["at"]
    overlaps = 0
    for attempts in spans.values():
        whole = sorted(
            (s["handler began"], s["handler ended"]) for s in attempts.values() if len(s) == 2
        )
        overlaps += sum(
            later < ended and later - began < 0.5
            for (began, ended), (later, _) in combinations(whole, 2)
        )
    return overlaps
