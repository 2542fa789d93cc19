// A question lives in the address, as in #head=Japan&relation=pays_in, so that it can be reloaded and shared.

/** The entity and relation that the address names, and the side to find. */
export function readQuestion() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const side = parts.has("tail") ? "head" : "tail";
  return { side, entity: parts.get(givenSide(side)) ?? "", relation: parts.get("relation") ?? "" };
}

export function addressOf(question) {
  return `#${new URLSearchParams(queryOf(question))}`;
}

/** The question as the server takes it. */
export function queryOf({ side, entity, relation }) {
  return { [givenSide(side)]: entity, relation };
}

const givenSide = (side) => (side === "tail" ? "head" : "tail");
