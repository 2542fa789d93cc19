import { ask } from "./common.js";

const CHOICES = 8;

/** Text that stands for no label, or for several. `choices` are the labels that it may have meant. */
export class Unresolved extends Error {
  constructor(kind, text, choices) {
    const isShared = choices.some((choice) => choice.exact);
    const advice = choices.length ? "Did you mean one of these?" : "Type part of a name to see what the graph has.";
    super(isShared ? `More than one ${kind} is called “${text}”. Which one?` : `Unknown ${kind} “${text}”. ${advice}`);
    Object.assign(this, { kind, text, isShared });
    this.choices = isShared ? choices.filter((choice) => choice.exact) : choices;
  }
}

/** The label and name of the one entity or relation that the text stands for, whatever its case and accents. */
export async function lookUp(kind, text) {
  const matches = await ask("search", { text, kind, top: CHOICES, fuzzy: true });
  const exact = matches.filter((match) => match.exact);
  if (exact.length === 1 || exact[0]?.label === text) return exact[0];
  throw new Unresolved(kind, text, matches);
}
