"""The Python examples of the README and the docs run, and so do those in examples/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import inbox_of, open_store
from tests.support.samples import answer
from tests.support.servers import Server, eventually

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return "\n".join(blocks)


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path):
    with Server() as server, open_store(server.url) as store:
        inbox = inbox_of(store).for_tenant("acme")
        (tmp_path / "page.py").write_text(
            code_of(page).replace("redis://localhost:6379", server.url), "utf-8"
        )
        with subprocess.Popen([sys.executable, "page.py"], cwd=tmp_path) as process:

            def has_ended():
                for question in inbox.list(workflow_name="ask"):
                    answer(inbox, question)
                return process.poll() is not None

            try:
                eventually(has_ended, 60)
            finally:
                process.kill()
    assert process.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("is_embedded", [True, False])
@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs_to_its_end(example, is_embedded, backends):
    environment = {name: value for name, value in os.environ.items() if name != "REDIS_STORE_URL"}
    if not is_embedded:
        environment["REDIS_STORE_URL"] = backends["newest"].url
    printed = subprocess.check_output([sys.executable, example], env=environment, text=True)
    assert printed == "waiting: Refund 120 EUR?\nrefund of 120 EUR: paid\n"
