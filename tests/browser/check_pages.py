"""The explorer and the report in a real browser. The file's name keeps it out of a plain `pytest`."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from web import sample
from web.sample import BORN_IN, CLOSING_TAGS, MARKUP

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    names = [os.environ["INTSE_BROWSER"]] if "INTSE_BROWSER" in os.environ else BROWSERS
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail("Install Chromium, or set INTSE_BROWSER to its path.", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return sample.train(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def address(run):
    with sample.serving(run) as address:
        yield address


@pytest.fixture
def page(browser):
    """Fails a test whose page throws, breaks its content policy or asks for an outside address."""
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        local = ("http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        yield page
    assert not faults


def choose(page, kind, typed, option):
    page.get_by_role("combobox", name=kind).press_sequentially(typed)
    page.get_by_role("option", name=option).click()


def ask_nationality(page, address):
    page.goto(address)
    choose(page, "Entity", "<img", MARKUP)
    choose(page, "Relation", "", "nationality")


def test_a_name_is_completed_ranked_and_explained_with_its_markup_as_text(page, address, run):
    ask_nationality(page, address)
    answers = run.predict(MARKUP, "P27")
    expect(page.locator(".figure")).to_have_text([f"{answer.probability:.3f}" for answer in answers])
    page.locator("summary", has_text=CLOSING_TAGS).click()
    chain = page.locator(".chain", has=page.locator(".backward", has_text="has city")).first
    expect(chain.locator("> *")).to_have_text([MARKUP, BORN_IN, "city 0", "has city", CLOSING_TAGS])
    expect(page.locator("img, i, body script")).to_have_count(0)
    expect(page).to_have_title("intse explorer")


def test_the_keyboard_tells_apart_two_entities_with_one_name(page, address, run):
    page.goto(address)
    page.get_by_label("Find").select_option("head")
    page.get_by_label("Include known facts").check()
    page.get_by_role("combobox", name="Entity").fill("springf")
    expect(page.locator("#entity-options li")).to_have_text(["Springfield city 1", "Springfield city 2"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.keyboard.type("born")
    expect(page.locator("#relation-options li")).to_have_text([BORN_IN])
    page.keyboard.press("Enter")
    answers = run.predict(relation=BORN_IN, tail="city 2", include_known=True)
    expect(page.locator(".answer > :first-child")).to_have_text([answer.head for answer in answers])
    expect(page.locator(".tag")).to_have_count(sum(answer.known for answer in answers))


def test_a_similar_entity_becomes_the_next_question(page, address, run):
    ask_nationality(page, address)
    page.locator("#similar button").first.click()
    nearest = run.similar(MARKUP)[0]
    expect(page.locator("#question bdi")).to_have_text([nearest.name or nearest.entity, "nationality", "?"])


def test_an_unknown_name_replaces_the_answers_with_advice(page, address):
    ask_nationality(page, address)
    expect(page.locator("#results")).to_be_visible()
    page.get_by_role("combobox", name="Entity").fill("<b>persn 7")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("Unknown entity '<b>persn 7'. Did you mean 'person 7'")
    expect(page.locator("#results")).to_be_hidden()


def test_a_run_without_probabilities_shows_scores_and_says_so(page, tmp_path):
    run = sample.train(tmp_path, holdout=0)
    with sample.serving(run) as address:
        ask_nationality(page, address)
        expect(page.locator(".figure").first).to_have_text(f"{run.predict(MARKUP, 'P27')[0].score:.3f}")
        expect(page.locator("#meaning")).to_contain_text("no probabilities")
        expect(page.locator("progress")).to_have_count(0)


def test_the_report_draws_its_plots_offline_and_fits_a_phone(page, run):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(run.report().as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.get_by_role("cell", name=BORN_IN)).to_be_visible()
