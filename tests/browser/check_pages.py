"""The explorer and the report in a real browser. The file's name keeps it out of a plain `pytest`."""

import os
import shutil
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright
from web import sample
from web.sample import AWKWARD, BORN_IN, CLOSING_TAGS, MARKUP, PEOPLE

import intse

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=20_000)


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


@pytest.fixture(scope="module")
def split_run(tmp_path_factory):
    return sample.train_on_splits(tmp_path_factory.mktemp("split"))


@pytest.fixture(scope="module")
def split_address(split_run):
    with sample.serving(split_run) as address:
        yield address


@pytest.fixture
def page(browser):
    """Fails a test whose page throws, breaks its content policy or asks for an outside address."""
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        local = ("http://127.0.0.1:", "blob:http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        yield page
    assert not faults


def box(page, name):
    return page.get_by_role("combobox", name=name, exact=True)


def visit(page, address, **query):
    page.goto(f"{address}/#{urlencode(query)}")


def expect_question(page, *parts):
    expect(page.locator("#question bdi")).to_have_text(parts)
    expect(page.locator("#loading")).to_be_hidden()


def hold(page, route):
    """Keeps the route's requests waiting, as a slow link would. Gives the function that lets them go."""
    waiting = []
    page.route(
        f"**/api/{route}*",
        lambda request: request.continue_() if waiting is None else waiting.append(request),
    )

    def release():
        nonlocal waiting
        held, waiting = waiting, None
        for request in held:
            request.continue_()

    return release


def choose(page, kind, typed, option):
    box(page, kind).press_sequentially(typed)
    page.get_by_role("option", name=option).click()


def ask_nationality(page, address):
    page.goto(address)
    choose(page, "Entity", "<img", MARKUP)
    choose(page, "Relation", "", "nationality")


def test_a_name_is_completed_ranked_and_explained_with_its_markup_as_text(page, address, run):
    ask_nationality(page, address)
    answers = run.predict(MARKUP, "P27")
    expect(page.locator(".figure")).to_have_text(
        [f"{answer.probability:.3f}".replace("0.000", "<0.001") for answer in answers]
    )
    page.locator("summary", has_text=CLOSING_TAGS).click()
    chain = page.locator(".chain", has=page.locator(".backward", has_text="has city")).first
    expect(chain.locator("> *")).to_have_text([MARKUP, BORN_IN, "city 0", "has city", CLOSING_TAGS])
    expect(page.locator("#answers .evidence").first).to_contain_text("A dashed line is not a fact")
    expect(page.locator("#meaning")).to_contain_text("if the graph lacks 5% of its facts")
    expect(page.locator("img, i, body script")).to_have_count(0)
    expect(page).to_have_title("intse explorer")


def test_the_keyboard_tells_apart_two_entities_with_one_name(page, address, run):
    page.goto(address)
    page.get_by_label("Find").select_option("head")
    box(page, "Entity").fill("springf")
    expect(page.locator("#entity-options li")).to_have_text(["Springfield city 1", "Springfield city 2"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(box(page, "Relation")).to_be_focused()
    page.keyboard.type("born")
    expect(page.locator("#relation-options li")).to_have_text([BORN_IN])
    page.keyboard.press("Enter")
    answers = run.predict(relation=BORN_IN, tail="city 2")
    expect(page.locator(".answer > :first-child")).to_have_text([answer.head for answer in answers])
    expect(page.locator("#labels")).to_have_text("city 2")


def test_a_similar_entity_becomes_the_next_question(page, address, run):
    ask_nationality(page, address)
    page.locator("#similar button").first.click()
    nearest = run.similar(MARKUP)[0]
    expect(page.locator("#question bdi")).to_have_text([nearest.name or nearest.entity, "nationality", "?"])


def test_a_question_survives_a_reload_and_the_back_button(page, address):
    ask_nationality(page, address)
    expect_question(page, MARKUP, "nationality", "?")
    page.reload()
    expect_question(page, MARKUP, "nationality", "?")
    page.get_by_label("Find").select_option("head")
    expect_question(page, "?", "nationality", MARKUP)
    page.go_back()
    expect_question(page, MARKUP, "nationality", "?")
    expect(page.get_by_label("Find")).to_have_value("tail")
    expect(box(page, "Relation")).to_have_value("nationality")
    page.go_back()
    expect(page.locator("#results")).to_be_hidden()


def test_every_known_answer_can_be_seen_apart_from_the_predictions(page, address):
    visit(page, address, tail="Q4", relation="P27")
    expect(page.locator("#known-count")).to_have_text("60 known answers")
    expect(page.locator("#known button")).to_have_count(12)
    page.get_by_role("button", name="Show 48 more").click()
    expect(page.locator("#known button")).to_have_text(sorted(PEOPLE[3::4]))
    expect(page.locator("#more")).to_be_hidden()
    page.get_by_role("button", name="person 99").first.click()
    expect(page.locator("#known-evidence")).to_contain_text("gives this known fact a probability of")
    assert not set(page.locator(".answer").all_inner_texts()) & set(PEOPLE[3::4])


def test_shared_neighbours_are_given_in_words(page, address):
    visit(page, address, head="Q4", relation="has city")
    page.locator("#known").get_by_role("button", name="city 3").click()
    expect(page.locator(".shared")).to_contain_text(f"city 3 shares 20 of its 20 {BORN_IN} links")


@pytest.mark.parametrize("key", ["Enter", "Tab"])
def test_a_key_never_takes_a_match_for_earlier_text(page, address, key):
    visit(page, address, head="person 5", relation="P27")
    expect_question(page, "person 5", "nationality", "?")
    box(page, "Entity").fill("PERSON 1")
    expect(page.get_by_role("option", selected=True, name="person")).to_have_text("person 1")
    release = hold(page, "search")
    page.keyboard.type("23")
    page.keyboard.press(key)
    release()
    expect(box(page, "Entity")).to_have_value("person 123")
    if key == "Enter":
        expect_question(page, "person 123", "nationality", "?")


def test_tab_takes_the_highlighted_match(page, address):
    page.goto(address)
    box(page, "Entity").fill("cote")
    expect(page.get_by_role("option", name="Ivoire")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.type("has")
    page.keyboard.press("Enter")
    expect_question(page, "Côte d'Ivoire", "has city", "?")


def test_the_page_shows_that_answers_are_loading(page, address):
    release = hold(page, "predict")
    visit(page, address, head="COTE D'IVOIRE", relation="has city")
    expect(page.get_by_role("status")).to_have_text("Loading answers…")
    release()
    expect_question(page, "Côte d'Ivoire", "has city", "?")


@pytest.mark.parametrize(
    ("typed", "message", "choice"),
    [
        ("<b>persn 77", "Unknown entity “<b>persn 77”. Did you mean", "person 77"),
        ("Springfield", "More than one entity is called “Springfield”", "Springfield city 2"),
    ],
)
def test_an_unknown_or_shared_name_gets_choices(page, address, typed, message, choice):
    ask_nationality(page, address)
    expect(page.locator("#results")).to_be_visible()
    box(page, "Entity").fill(typed)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator("#results")).to_be_hidden()
    page.get_by_role("alert").get_by_role("button", name=choice).click()
    expect_question(page, choice.removesuffix(" city 2"), "nationality", "?")


def test_iris_that_end_alike_show_in_full(page, split_address):
    page.goto(split_address)
    box(page, "Entity").fill("x1")
    expect(page.locator("#entity-options li")).to_have_text([f"X1 {iri}" for iri in AWKWARD[-2:]])


def test_a_label_that_training_never_saw_is_the_reason_for_no_answers(page, split_address):
    visit(page, split_address, head="stranger", relation="fears")
    expect(page.locator("#none")).to_contain_text("Training saw no fact of “stranger” or “fears”")
    page.locator("#known button").click()
    expect(page.locator("#known-evidence")).to_contain_text("has no score: training never saw")


def test_a_run_without_probabilities_shows_scores_and_says_so(page, split_address, split_run):
    visit(page, split_address, head="007", relation="likes")
    expect(page.locator(".figure").first).to_have_text(f"{split_run.predict('007', 'likes')[0].score:.3f}")
    expect(page.locator("#meaning")).to_contain_text("no probabilities")
    expect(page.locator("progress")).to_have_count(0)


def test_review_reads_the_downloaded_verdicts_back_exactly(page, split_address, split_run, tmp_path):
    given = {"Accept": set(), "Reject": set()}
    for place, label in enumerate(AWKWARD):
        verdict = list(given)[place % 2]
        visit(page, split_address, head=label, relation="@has")
        page.locator("#results:not([inert])").get_by_role("button", name=verdict).first.click()
        given[verdict].add((label, "@has", split_run.predict(label, "@has")[0].tail))
    page.reload()
    expect(page.locator("#tally")).to_have_text("7 accepted, 7 rejected")
    expect(page.get_by_role("button", name="Reject").first).to_have_attribute("aria-pressed", "true")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download verdicts").click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert path.read_bytes().startswith(b"head,relation,tail,verdict\r\n'=1+1,'@has,")

    copy = shutil.copytree(split_run.path, tmp_path / "run")
    subprocess.run([sys.executable, "-m", "intse", "review", copy, path], check=True)
    verdicts = intse.load(copy).graph.verdicts
    assert (verdicts.accepted, verdicts.false) == (given["Accept"], given["Reject"])
    assert not intse.load(split_run.path).graph.verdicts.accepted


def test_verdicts_keep_to_their_run_and_can_be_taken_back(page, run, split_run):
    with sample.serving(run) as address:
        visit(page, address, head=MARKUP, relation="P27")
        for verdict, place in [("Accept", 0), ("Reject", 0), ("Accept", 1), ("Accept", 1)]:
            page.get_by_role("button", name=verdict).nth(place).click()
        expect(page.locator("#tally")).to_have_text("0 accepted, 1 rejected")
    port = int(address.rpartition(":")[2])
    for served, tally in [
        (split_run, "0 accepted, 0 rejected"),
        (intse.load(run.path), "0 accepted, 1 rejected"),
    ]:
        with sample.serving(served, port=port):
            page.goto(address)
            expect(page.locator("#tally")).to_have_text(tally)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#review")).to_be_hidden()


def test_a_new_thing_is_described_ranked_and_kept_in_the_address(page, address, run):
    name = "<u>Zzyzx</u> & co"
    visit(page, address, head=name, relation="P27")
    page.get_by_role("button", name="Describe it as a new thing").click()
    choose(page, "The fact's relation", "born", BORN_IN)
    choose(page, "The fact's other entity", "city 3", "city 3")
    expect_question(page, name, "nationality", "?")
    page.reload()
    answers = run.with_facts([(name, BORN_IN, "city 3")]).predict(name, "P27")
    expect(page.locator(".answer > :first-child")).to_have_text(
        [one.tail_name or one.tail for one in answers]
    )
    expect(page.locator("#facts span")).to_have_text([f"{name} · {BORN_IN} · city 3"])
    expect(page.locator("u, [data-verdict]")).to_have_count(0)
    page.locator("summary").first.click()
    steps = [name, BORN_IN, "city 3", "has city", "Côte d'Ivoire"]
    expect(page.locator(".chain").first.locator("> *")).to_have_text(steps)

    page.get_by_label("Name of the new thing").fill("person 5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The graph has “person 5” already")
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("alert")).to_contain_text("Add at least one fact")


@pytest.mark.parametrize(
    ("fact", "message"), [('["tail","P27","Atlantis"]', "has no “Atlantis”"), ('["tail","P2', "is damaged")]
)
def test_a_bad_fact_in_the_address_is_refused(page, address, fact, message):
    visit(page, address, head="newcomer", relation=BORN_IN, fact=fact)
    expect(page.get_by_role("alert")).to_contain_text(message)


def expect_evidence_to_fit_a_phone(page):
    expect(page.locator(".chain").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    rights = page.locator(".chain > *").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().right)"
    )
    assert max(rights) < PHONE["width"]


def test_the_explorer_fits_a_phone(page, address):
    page.set_viewport_size(PHONE)
    visit(page, address, head=MARKUP, relation="P27")
    page.locator("summary", has_text=CLOSING_TAGS).click()
    expect_evidence_to_fit_a_phone(page)


def test_the_report_opens_on_its_standing_and_fits_a_phone_with_legible_plots(page, run):
    page.set_viewport_size(PHONE)
    page.goto(run.report().as_uri())
    for words in ("baseline", "Weakest relations"):
        expect(page.get_by_role("heading", name=words)).to_be_in_viewport()
    for term in ("mean reciprocal rank", "reads head, relation, tail", "A dashed line is not a fact"):
        expect(page.get_by_text(term)).to_be_visible()
    expect_evidence_to_fit_a_phone(page)
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert [0.9 < scale < 1.2 for scale in scales] == [True] * 5  # their text is 12 px at scale 1
    expect(page.get_by_role("cell", name=BORN_IN)).to_be_visible()
