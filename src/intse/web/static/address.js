// A question lives in the address, as in #head=Japan&relation=pays_in, so that it can be reloaded and shared.
// One about a new thing also has its facts, each as in fact=["tail","speaks","German"]: German is the tail.

export const MOST_FACTS = 100;

/** The entity and relation that the address names, the side to find, and any facts about a new thing. */
export function readQuestion() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const side = parts.has("tail") ? "head" : "tail";
  const facts = parts.getAll("fact").map(readFact);
  if (facts.length > MOST_FACTS) throw new Error(`A new thing may have at most ${MOST_FACTS} facts.`);
  return { side, entity: parts.get(otherSide(side)) ?? "", relation: parts.get("relation") ?? "", facts };
}

function readFact(text) {
  try {
    const [side, relation, entity] = JSON.parse(text);
    const isLabel = (label) => typeof label === "string" && label !== "";
    if (["head", "tail"].includes(side) && isLabel(relation) && isLabel(entity)) return { side, relation, entity };
  } catch {
    // It gets the same message as any other damage.
  }
  throw new Error("A fact in this address is damaged. Was the whole address copied?");
}

export function addressOf(question) {
  const parts = new URLSearchParams(queryOf(question));
  for (const { side, relation, entity } of question.facts) parts.append("fact", JSON.stringify([side, relation, entity]));
  return `#${parts}`;
}

/** The question as the server takes it. */
export function queryOf({ side, entity, relation }) {
  return { [otherSide(side)]: entity, relation };
}

export const otherSide = (side) => (side === "tail" ? "head" : "tail");
