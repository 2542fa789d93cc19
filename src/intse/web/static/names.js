import { button, element } from "./common.js";

const lastPart = (label) => label.match(/^https?:\/\/\S+[/#]([^\s/#]+)\/?$/)?.[1] ?? label;

/** A label's display name, or else the last part of an IRI. */
export const shortName = ({ label, name }) => name ?? lastPart(label);

/** A thing's short name, and then its label. Of an IRI, the last part will do unless one of `others` looks alike. */
export function named(thing, others = []) {
  const short = shortName(thing);
  const part = lastPart(thing.label);
  const isAlike = (other) => other.label !== thing.label && shortName(other) === short && lastPart(other.label) === part;
  const label = others.some(isAlike) ? thing.label : part;
  const shown = [element("bdi", { title: thing.label }, short)];
  return label === short ? shown : [...shown, " ", element("bdi", { className: "note label" }, label)];
}

/** A small button for each thing. */
export function chips(things, onChoice) {
  return things.map((thing) => {
    const chip = button(() => onChoice(thing, chip), ...named(thing, things));
    return Object.assign(chip, { className: "chip" });
  });
}
