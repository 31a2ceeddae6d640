"""Data that was stored in a released format opens whole.

The fixtures are frozen: a new format adds its own and a migration. `commands` rebuilds the keys,
with bytes as Latin-1, and `shown` is what the API showed when they were written.
"""

import json
import re
from pathlib import Path

import pytest

from tests.conftest import SINGLE, inbox_of, open_store
from tests.support.inspection import Raw, assert_sound_and_erasable
from tests.support.population import snapshot
from tests.support.samples import answer, publish, recording_worker, request

FIXTURES = Path(__file__).parents[1] / "fixtures"
SHOWN = json.loads((FIXTURES / "format-1.shown.json").read_text())


@pytest.fixture(params=SINGLE)
def stored(request, backends, namespace):
    server = backends[request.param]
    for line in (FIXTURES / "format-1.commands.jsonl").read_text().splitlines():
        name, key, *values = (part.encode("latin-1") for part in json.loads(line))
        server.send(name, key.replace(b"inbox", namespace.encode(), 1), *values)
    with open_store(server.url, namespace=namespace) as store:
        yield store


def test_the_fixture_has_every_documented_key(stored):
    layout = (FIXTURES.parents[1] / "docs/storage.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"^\| `[PT]:(\w+)", layout, re.MULTILINE))
    assert set(map(Raw(stored).kind, Raw(stored).keys())) == documented


def test_format_1_opens_whole_and_work_goes_on(stored):
    assert snapshot(stored) == SHOWN
    assert stored.check().problems == []
    inbox = inbox_of(stored).for_tenant("acme")
    assert next(inbox.watch(after="0", timeout=0)).session_id == "leased"
    assert answer(inbox, inbox.get("delivered", "q")).status == "Delivered"  # the same answer
    publish(inbox, request("next"), session_id="continued")  # the same content

    worker, heard = recording_worker(inbox, retention=None)
    worker.on_answer("dying")(heard.append)
    worker.run_once()
    assert sorted(item.session_id for item in heard) == ["expired", "leased", "queued", "queued"]
    assert_sound_and_erasable(stored)


def test_an_export_of_version_1_imports_whole():
    _, end, header, *runs = SHOWN["export"]
    with open_store("memory://") as store:
        store.import_lines([header, *runs, end])
        assert snapshot(store) == SHOWN
