import { ask, element, named, turns } from "./common.js";
import { Completion } from "./completion.js";

const ANSWERS = 10;
const REASONS = 2; // of each kind
const NEIGHBOURS = 8;

const byId = (id) => document.getElementById(id);
const form = document.querySelector("form");
const entity = new Completion("entity", 12, () => (relation.label ? predict() : relation.input.focus()));
const relation = new Completion("relation", 500, () => (entity.label ? predict() : entity.input.focus()));
const nextTurn = turns();

async function predict() {
  if (!entity.label || !relation.label) return;
  entity.close();
  relation.close();
  const isNewest = nextTurn();
  const side = byId("side").value;
  const given = side === "tail" ? "head" : "tail";
  const query = { [given]: entity.label, relation: relation.label };
  const question = [entity.input.value, relation.input.value, "?"];
  try {
    const [answers, neighbours] = await Promise.all([
      ask("predict", { ...query, top: ANSWERS, include_known: byId("known").checked }),
      ask("similar", { entity: entity.label, top: NEIGHBOURS }),
    ]);
    if (!isNewest()) return;
    const [head, link, tail] = (side === "tail" ? question : question.reverse()).map((text) => element("bdi", {}, text));
    byId("question").replaceChildren(head, " · ", link, " · ", tail);
    byId("answers").replaceChildren(...answers.map((answer) => answerRow(answer, side)));
    byId("none").hidden = answers.length > 0;
    byId("similar").replaceChildren(...neighbours.map(neighbourButton));
    showError(null);
  } catch (error) {
    if (isNewest()) showError(error);
  }
}

function showError(error) {
  byId("error").textContent = error?.message;
  byId("error").hidden = !error;
  byId("results").hidden = byId("neighbours").hidden = Boolean(error);
}

function answerRow(answer, side) {
  const calibrated = answer.probability !== undefined;
  const summary = element(
    "summary",
    {},
    element(
      "span",
      { className: "answer" },
      ...named(answer[side], answer[`${side}_name`]),
      answer.known && element("span", { className: "tag" }, "known"),
    ),
    calibrated && element("progress", { value: answer.probability, ariaHidden: "true" }),
    element("span", { className: "figure" }, (answer.probability ?? answer.score).toFixed(3)),
  );
  const evidence = element("div", { className: "evidence" });
  const details = element("details", {}, summary, evidence);
  details.addEventListener("toggle", () => details.open && explain(answer, evidence));
  return element("li", {}, details);
}

async function explain({ head, relation, tail }, evidence) {
  const { chains, note } = await ask("explain", { head, relation, tail, top: REASONS }).catch((error) => ({
    chains: [],
    note: error.message,
  }));
  evidence.replaceChildren(...chains.map(chainRow), element("p", { className: "note" }, note));
}

function chainRow({ start, steps, strength, basis }) {
  const node = (name) => element("bdi", { className: "node" }, name);
  const edge = ({ text, arrow }) => element("span", { className: `edge ${arrow}` }, element("bdi", {}, text));
  return element(
    "div",
    { className: "path" },
    element("div", { className: "chain" }, node(start), ...steps.flatMap((step) => [edge(step), node(step.entity)])),
    element("p", { className: "note" }, element("b", {}, strength), element("br"), basis),
  );
}

function neighbourButton({ entity: label, name, similarity }) {
  const onclick = () => {
    entity.set(label, name);
    predict();
  };
  const title = `similarity ${similarity.toFixed(2)}`;
  return element("button", { className: "node", title, onclick }, name ?? label);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  predict();
});
byId("side").addEventListener("change", predict);
byId("known").addEventListener("change", predict);
entity.input.focus();

ask("about").then((about) => {
  const counts = ["entities", "relations", "facts"].map((what) => `${about[what].toLocaleString("en")} ${what}`);
  byId("about").textContent = `${counts.join(", ")}; model ${about.model}`;
  byId("meaning").textContent = `${about.note} Open an answer to see its evidence.`;
}, showError);
