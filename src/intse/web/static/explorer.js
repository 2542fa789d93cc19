import { addressOf, queryOf, readQuestion } from "./address.js";
import { ask, byId, element, turns } from "./common.js";
import { Completion } from "./completion.js";
import { figure, REASONS, showEvidence } from "./evidence.js";
import { FIRST_KNOWN, showKnown } from "./known.js";
import { lookUp, Unresolved } from "./lookup.js";
import { chips, named, shortName } from "./names.js";
import { Verdicts } from "./verdicts.js";

const ANSWERS = 10;
const NEIGHBOURS = 8;

const boxes = {
  entity: new Completion("entity", "entity", () => (boxes.relation.label ? submit() : boxes.relation.input.focus())),
  relation: new Completion("relation", "relation", () => (boxes.entity.label ? submit() : boxes.entity.input.focus())),
};
const nextTurn = turns();
const starting = start();

async function start() {
  const about = await ask("about");
  const counts = ["entities", "relations", "facts"].map((what) => `${about[what].toLocaleString("en")} ${what}`);
  byId("about").textContent = `${counts.join(", ")}; model ${about.model}`;
  byId("meaning").textContent = `${about.note} Open an answer to see its evidence.`;
  return { legend: about.legend, verdicts: new Verdicts(about.run) };
}

/** Asks the form's question, and makes it a step in the browser's history. */
function submit() {
  const question = { side: byId("side").value, entity: boxes.entity.label, relation: boxes.relation.label };
  if (!question.entity || !question.relation) return;
  if (addressOf(question) !== location.hash) history.pushState(null, "", addressOf(question));
  answer(question);
}

function followAddress() {
  const question = readQuestion();
  byId("side").value = question.side;
  for (const kind in boxes) boxes[kind].set({ label: question[kind] });
  if (question.entity && question.relation) return answer(question);
  nextTurn();
  show(null);
  boxes.entity.input.focus();
}

async function answer(typed) {
  const isNewest = nextTurn();
  for (const kind in boxes) boxes[kind].close();
  show("loading");
  try {
    const [entity, relation] = await Promise.all([lookUp("entity", typed.entity), lookUp("relation", typed.relation)]);
    if (!isNewest()) return;
    const question = { ...typed, entity: entity.label, relation: relation.label };
    history.replaceState(null, "", addressOf(question));
    for (const [kind, match] of Object.entries({ entity, relation })) {
      if (boxes[kind].label === typed[kind]) boxes[kind].set(match); // unless the next question is being typed
    }
    const query = queryOf(question);
    const [{ legend, verdicts }, predicted, known, neighbours] = await Promise.all([
      starting,
      ask("predict", { ...query, top: ANSWERS }),
      ask("known", { ...query, top: FIRST_KNOWN }),
      ask("similar", { entity: entity.label, top: NEIGHBOURS }).catch(() => []), // refused if training never saw it
    ]);
    if (!isNewest()) return;
    const explain = (label) => ask("explain", { ...query, [question.side]: label, top: REASONS });
    showQuestion(entity, relation, question.side);
    showKnown(query, known, explain, legend);
    const things = predicted.map((found) => ({ label: found[question.side], name: found[`${question.side}_name`] }));
    const rows = predicted.map((found, place) => {
      const details = answerDetails(found, named(things[place], things), () => explain(things[place].label), legend);
      return element("li", {}, details, verdicts.buttons(found));
    });
    showPredicted(rows, known.unseen);
    showNeighbours(neighbours);
    show("results");
  } catch (error) {
    if (isNewest()) showError(error);
  }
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

function showPredicted(rows, unseen) {
  byId("answers").replaceChildren(...rows);
  byId("meaning").hidden = rows.length === 0;
  byId("none").hidden = rows.length > 0;
  byId("none").textContent = unseen.length
    ? `Training saw no fact of “${unseen.join("” or “")}”, so the model has nothing to predict from.`
    : "No candidate is left: each is known already, was rejected, or does not suit this relation.";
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
