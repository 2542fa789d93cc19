import { addressOf, queryOf, readQuestion } from "./address.js";
import { ask, button, byId, element, post, turns } from "./common.js";
import { Completion } from "./completion.js";
import { Description } from "./description.js";
import { figure, REASONS, showEvidence } from "./evidence.js";
import { FIRST_KNOWN, showKnown } from "./known.js";
import { lookUp, Unresolved } from "./lookup.js";
import { chips, named, shortName } from "./names.js";
import { Verdicts } from "./verdicts.js";

const ANSWERS = 10;
const NEIGHBOURS = 8;

const boxes = { entity: new Completion("entity", "entity", goOn), relation: new Completion("relation", "relation", goOn) };
const description = new Description(submit);
const nextTurn = turns();
const starting = start();

async function start() {
  const about = await ask("about");
  const counts = ["entities", "relations", "facts"].map((what) => `${about[what].toLocaleString("en")} ${what}`);
  byId("about").textContent = `${counts.join(", ")}; model ${about.model}`;
  byId("meaning").textContent = `${about.note} Open an answer to see its evidence.`;
  return { legend: about.legend, verdicts: new Verdicts(about.run) };
}

/** After a choice in one box: to the other if it is empty, or else to the answers. */
function goOn() {
  const empty = Object.values(boxes).find((box) => !box.label && !box.input.disabled);
  if (empty) empty.input.focus();
  else submit();
}

/** Asks the form's question, and makes it a step in the browser's history. */
function submit() {
  const { isOpen } = description;
  const question = {
    side: byId("side").value,
    entity: isOpen ? description.name : boxes.entity.label,
    relation: boxes.relation.label,
    facts: isOpen ? description.facts : [],
  };
  if (!isOpen && !(question.entity && question.relation)) return;
  const address = addressOf(isOpen && !question.facts.length ? { ...question, entity: "" } : question);
  if (address !== location.hash) history.pushState(null, "", address);
  answer(question);
}

function followAddress() {
  try {
    const question = readQuestion();
    byId("side").value = question.side;
    description.set(question);
    boxes.entity.set({ label: description.isOpen ? "" : question.entity });
    boxes.relation.set({ label: question.relation });
    if (!question.entity) boxes.entity.input.focus();
    answer(question);
  } catch (error) {
    nextTurn();
    showError(error);
  }
}

async function answer(typed) {
  const isNewest = nextTurn();
  if (!typed.entity || !typed.relation) return show(null);
  for (const box of Object.values(boxes)) box.close();
  show("loading");
  try {
    const isNew = description.isOpen;
    const relation = await lookUp("relation", typed.relation);
    const entity = isNew
      ? await description.checked({ side: typed.side, relation: relation.label })
      : await lookUp("entity", typed.entity);
    if (!isNewest()) return;
    const question = { ...typed, entity: entity.label, relation: relation.label };
    history.replaceState(null, "", addressOf(question));
    for (const [kind, match] of Object.entries({ entity, relation })) {
      if (boxes[kind].label === typed[kind]) boxes[kind].set(match); // unless the next question is being typed
    }
    const [setting, found] = await Promise.all([starting, isNew ? findForNew(question, entity) : find(question)]);
    if (!isNewest()) return;
    showQuestion(entity, relation, question.side);
    showKnown(queryOf(question), found.known, found.explain, setting.legend);
    // `intse review` refuses a label that the run lacks, so a new thing's answers take no verdicts.
    showPredicted(found, question.side, setting.legend, isNew ? null : setting.verdicts);
    showNeighbours(found.neighbours);
    show("results");
  } catch (error) {
    if (isNewest()) showError(error);
  }
}

async function find(question) {
  const query = queryOf(question);
  const [predicted, known, neighbours] = await Promise.all([
    ask("predict", { ...query, top: ANSWERS }),
    ask("known", { ...query, top: FIRST_KNOWN }),
    ask("similar", { entity: question.entity, top: NEIGHBOURS }).catch(() => []), // refused if training never saw it
  ]);
  const explain = (label) => ask("explain", { ...query, [question.side]: label, top: REASONS });
  return { predicted, known, neighbours, explain };
}

async function findForNew(question, { facts, known }) {
  const query = queryOf(question);
  const [predicted] = await post("predict", { queries: [query], facts, top: ANSWERS });
  const explain = (label) => post("explain", { ...query, [question.side]: label, facts, top: REASONS });
  return { predicted, known: { count: known.length, answers: known }, neighbours: [], explain };
}

/** One of "loading", "results" and "error", or nothing. Old results stay while new ones load, dimmed and inert. */
function show(state) {
  const isLoading = state === "loading";
  byId("loading").hidden = !isLoading;
  byId("error").hidden = state !== "error";
  byId("results").inert = isLoading;
  if (!isLoading) byId("results").hidden = state !== "results";
}

function showError(error) {
  byId("error").replaceChildren(element("p", {}, error.message));
  if (error instanceof Unresolved) {
    byId("error").append(...chips(error.choices, (choice) => askAbout(error.kind, choice)));
    if (error.kind === "entity" && !error.isShared) {
      const describe = () => {
        show(null);
        description.start(error.text);
      };
      byId("error").append(element("div", {}, button(describe, "Describe it as a new thing")));
    }
  }
  show("error");
}

function askAbout(kind, match) {
  boxes[kind].set(match);
  submit();
}

function showQuestion(entity, relation, side) {
  const parts = [shortName(entity), shortName(relation), "?"].map((text) => element("bdi", {}, text));
  const [head, link, tail] = side === "tail" ? parts : parts.reverse();
  byId("question").replaceChildren(head, " · ", link, " · ", tail);
  const labels = [entity, relation].filter((thing) => thing.label !== shortName(thing));
  byId("labels").replaceChildren(...labels.map(({ label }) => element("div", {}, label)));
}

function showPredicted({ predicted, known, explain }, side, legend, verdicts) {
  const things = predicted.map((found) => ({ label: found[side], name: found[`${side}_name`] }));
  const rows = predicted.map((found, place) => {
    const details = answerDetails(found, named(things[place], things), () => explain(found[side]), legend);
    return element("li", {}, details, verdicts?.buttons(found));
  });
  byId("answers").replaceChildren(...rows);
  byId("meaning").hidden = rows.length === 0;
  byId("none").hidden = rows.length > 0;
  byId("none").textContent = whyNone(known.unseen);
}

function whyNone(unseen) {
  if (unseen === undefined) return "No answers: training saw no fact of this relation, or no candidate suits it.";
  if (unseen.length) return `Training saw no fact of “${unseen.join("” or “")}”, so the model has nothing to predict from.`;
  return "No candidate is left: each is known already, was rejected, or does not suit this relation.";
}

function answerDetails(found, name, explain, legend) {
  const summary = element(
    "summary",
    {},
    element("span", { className: "answer" }, ...name),
    found.probability !== undefined && element("progress", { value: found.probability, ariaHidden: "true" }),
    element("span", { className: "figure" }, figure(found)),
  );
  const pane = element("div", { className: "evidence" });
  const details = element("details", {}, summary, pane);
  details.addEventListener("toggle", () => details.open && showEvidence(pane, explain(), legend));
  return details;
}

function showNeighbours(neighbours) {
  const things = neighbours.map(({ entity, name }) => ({ label: entity, name }));
  byId("similar").replaceChildren(...chips(things, (other) => askAbout("entity", other)));
  byId("neighbours").hidden = things.length === 0;
}

byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
byId("side").addEventListener("change", submit);
addEventListener("popstate", followAddress);
starting.catch(showError);
followAddress();
