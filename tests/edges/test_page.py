"""The web page in real Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require
from tests.support.samples import HOUR, answer, publish, request

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as browser,
    ):
        yield browser


@pytest.fixture
def visit(browser, address):
    """Opens the page, and checks afterwards that it broke no policy and went nowhere else."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))

        def visit(token="agent"):
            page.goto(f"{address}/#token={token}")
            return page

        yield visit
    assert faults == []


def card(page, name):
    return page.get_by_role("article", name=name, exact=True)


def press(card, label):
    card.get_by_role("button", name=label).click()


def test_each_form_has_its_controls(visit, inbox):
    schema = {"type": "object", "required": ["n"]}
    publish(
        inbox,
        request("boolean", payload={"amount": 2**70}),
        request("text", "Text"),
        request("plan", "PlanReview"),
        request("json", "Json", response_schema=schema),
        expires_in=3 * HOUR,
    )
    page = visit()
    boolean, text, plan, data = (card(page, name) for name in ("boolean", "text", "plan", "json"))
    expect(boolean).to_contain_text(str(2**70))
    expect(boolean).to_contain_text("2 h 59 min left")
    assert "token" not in page.url
    press(boolean, "Reject")
    text.get_by_role("textbox").fill("hello")
    press(text, "Send")
    press(plan, "Request changes")
    expect(plan).to_contain_text("Say what should change")
    plan.get_by_role("textbox").fill("shorter")
    press(plan, "Request changes")
    for typed, told in [
        ("{", "not valid JSON"),
        ("{}", "required"),
        (f'{{"n": {2**70 + 1}}}', "Sent."),
    ]:
        data.get_by_role("textbox").fill(typed)
        press(data, "Send")
        expect(data.get_by_role("status")).to_contain_text(told)
    expect(page.locator("#count-answered")).to_have_text("4")
    given = [inbox.get_response("s", name) for name in ("boolean", "text", "plan", "json")]
    assert [(r.approved, r.text, r.data) for r in given] == [
        (False, None, None), (None, "hello", None), (False, "shorter", None),
        (None, None, {"n": 2**70 + 1}),
    ]  # fmt: skip


@pytest.mark.parametrize("width", [1000, 360])
def test_live_updates_move_nothing_and_keep_what_is_typed(visit, inbox, width):
    taken = publish(inbox, request("taken", "Text"), session_id="a")
    publish(inbox, "withdrawn", session_id="b")
    publish(inbox, "late", session_id="c", expires_in=HOUR)
    publish(inbox, request("mine", "Text"), session_id="d")
    page = visit()
    page.set_viewport_size({"width": width, "height": 2000})
    card(page, "taken").get_by_role("textbox").fill("too slow")
    field = card(page, "mine").get_by_role("textbox")
    field.fill("half an ans")
    place = card(page, "mine").bounding_box()

    inbox.respond(taken.run_id, "taken", text="first")
    inbox.cancel("b")
    publish(inbox, request("mine", "Text"), session_id="d")
    publish(inbox, "brief", session_id="e", expires_in=timedelta(seconds=2))
    expect(card(page, "taken")).to_contain_text("Someone else answered first")
    expect(card(page, "withdrawn")).to_contain_text("withdrawn.")
    expect(card(page, "brief")).to_contain_text("Time ran out")

    assert card(page, "mine").bounding_box() == place
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(card(page, "taken").get_by_role("textbox")).to_have_value("too slow")
    expect(field).to_be_focused()
    page.get_by_role("button", name="Tidy up").click()
    expect(card(page, "taken")).to_have_count(0)
    expect(field).to_have_value("half an ans")


def test_losing_a_race_at_the_click(visit, inbox):
    pending = publish(inbox)
    page = visit()
    expect(card(page, "q")).to_be_visible()
    page.route("**/respond", lambda route: (answer(inbox, pending, False), route.continue_()))
    press(card(page, "q"), "Approve")
    expect(card(page, "q")).to_contain_text("Someone else answered first")


def test_filters_and_paging(visit, inbox):
    answer(inbox, publish(inbox, *(f"q{n:02}" for n in range(25))))
    publish(inbox, "rare", workflow_name="rare")
    page = visit()
    cards = page.get_by_role("article")
    expect(cards).to_have_count(20)
    for button, expected in [("Next", 5), ("Previous", 20)]:
        page.get_by_role("button", name=button).click()
        expect(cards).to_have_count(expected)
    page.get_by_label("Workflow").fill("rare")
    page.keyboard.press("Enter")
    expect(cards).to_have_count(1)
    page.locator(".tabs label", has_text="Answered").click()
    expect(page.get_by_text("No requests here for the workflow “rare”.")).to_be_visible()


def test_keyboard_alone(visit, inbox):
    publish(inbox, request("a", "Text"), "b")
    page = visit()
    expect(card(page, "b")).to_be_visible()
    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.type("typed")
    page.keyboard.press("Control+Enter")
    expect(card(page, "a")).to_contain_text("Sent.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, "b")).to_contain_text("Approved.")
    assert inbox.get_response("s", "a").text == "typed"


def test_markup_stays_text_and_a_reader_gets_no_controls(visit, inbox):
    markup = '<img src=x onerror="alert(1)"><b>bold</b>'
    publish(inbox, request(markup, prompt=markup, payload={markup: markup}), workflow_name=markup)
    page = visit("reader")
    expect(page.get_by_role("heading", name=markup)).to_be_visible()
    assert page.locator("article :is(img, b, button)").count() == 0


def test_a_wrong_token_asks_for_another(visit):
    page = visit("wrong")
    expect(page.get_by_text("not accepted")).to_be_visible()
    page.get_by_label("Token").fill(" agent ")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is waiting for you.")).to_be_visible()
