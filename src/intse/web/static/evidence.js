import { element } from "./common.js";

export const REASONS = 2; // of each kind

const note = (...children) => element("p", { className: "note" }, ...children);

/** A probability, or else a score. */
export function figure({ probability, score }) {
  return probability < 0.0005 ? "<0.001" : (probability ?? score).toFixed(3);
}

/** Fills the pane with an explanation that is on its way. */
export async function showEvidence(pane, explaining, legend) {
  const content = element("div", {}, note("Loading evidence…"));
  pane.replaceChildren(content); // so that a late explanation cannot overwrite a newer one
  try {
    const explained = await explaining;
    content.replaceChildren(
      ...(explained.known ? [note(rating(explained))] : []),
      ...explained.sentences.map((sentence) => element("p", { className: "shared" }, sentence)),
      ...explained.chains.map(chainRow),
      note(explained.chains.length > 0 && `${legend} `, explained.note),
    );
  } catch (error) {
    content.replaceChildren(note(error.message));
  }
}

function rating(known) {
  if (known.score === null) return "This known fact has no score: training never saw one of its labels.";
  return `The model gives this known fact a ${known.probability === undefined ? "score" : "probability"} of ${figure(known)}.`;
}

function chainRow({ start, steps, strength, basis }) {
  const node = (name) => element("bdi", { className: "node" }, name);
  const edge = ({ text, arrow }) => element("span", { className: `edge ${arrow}` }, element("bdi", {}, text));
  return element(
    "div",
    { className: "path" },
    element("div", { className: "chain" }, node(start), ...steps.flatMap((step) => [edge(step), node(step.entity)])),
    note(element("b", {}, strength), element("br"), basis),
  );
}
