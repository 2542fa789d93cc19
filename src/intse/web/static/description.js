import { MOST_FACTS, otherSide } from "./address.js";
import { ask, button, byId, element } from "./common.js";
import { Completion } from "./completion.js";
import { lookUp, Unresolved } from "./lookup.js";
import { chips, named } from "./names.js";

/** The part of the form that describes something which the graph lacks: its name, and a few facts about it. */
export class Description {
  #facts = []; // each has a relation and an entity, with their names, and that entity's side
  #naming = Promise.resolve();
  #boxes = {
    relation: new Completion("fact-relation", "relation", () => this.#add()),
    entity: new Completion("fact-entity", "entity", () => this.#add()),
  };

  constructor(onChange) {
    this.onChange = onChange;
    byId("add").onclick = () => this.#add();
    byId("name").oninput = () => this.#draw();
    byId("describe").onclick = () => {
      this.#open(!this.isOpen);
      byId(this.isOpen ? "name" : "entity").focus();
    };
  }

  get isOpen() {
    return !byId("description").hidden;
  }

  get name() {
    return byId("name").value.trim();
  }

  /** By label, as a question has them. */
  get facts() {
    return this.#facts.map(({ side, relation, entity }) => ({ side, relation: relation.label, entity: entity.label }));
  }

  start(name) {
    this.set({ entity: name, facts: [] });
    byId("name").value = name;
    this.#open(true);
    this.#boxes.relation.input.focus();
  }

  set({ entity: name, facts }) {
    this.#facts = facts.map(({ side, relation, entity }) => ({ side, relation: { label: relation }, entity: { label: entity } }));
    byId("name").value = facts.length ? name : "";
    this.#open(facts.length > 0);
    const withName = (kind, thing) => lookUp(kind, thing.label).then((match) => Object.assign(thing, match));
    const lookUps = this.#facts.flatMap((fact) => [withName("relation", fact.relation), withName("entity", fact.entity)]);
    this.#naming = Promise.allSettled(lookUps).then(() => this.#draw());
  }

  /** The new thing, with its facts as the server takes them and the answers that they give to a question. */
  async checked({ side, relation }) {
    const label = this.name;
    const [[match]] = await Promise.all([ask("search", { text: label, top: 1 }), this.#naming]);
    if (!this.#facts.length) throw new Error("Add at least one fact about the new thing.");
    if (match?.exact) throw new Error(`The graph has “${label}” already. Give the new thing another name.`);
    const stray = this.#facts.flatMap((fact) => [fact.relation, fact.entity]).find((thing) => !thing.exact);
    if (stray) throw new Error(`The graph has no “${stray.label}”. Remove that fact.`);
    return {
      label,
      facts: this.facts.map((fact) => ({ [otherSide(fact.side)]: label, relation: fact.relation, [fact.side]: fact.entity })),
      known: this.#facts.filter((fact) => fact.side === side && fact.relation.label === relation).map((fact) => fact.entity),
    };
  }

  #open(isOpen) {
    byId("description").hidden = byId("name").disabled = !isOpen;
    byId("entity").parentElement.hidden = byId("entity").disabled = isOpen;
    byId("describe").textContent = isOpen ? "Ask about a known entity" : "Describe a new thing";
    this.#draw();
  }

  async #add() {
    const { relation, entity } = this.#boxes;
    const empty = [relation, entity].find((box) => !box.label);
    if (empty) return empty.input.focus();
    try {
      if (this.#facts.length >= MOST_FACTS) throw new Error(`A new thing may have at most ${MOST_FACTS} facts.`);
      const side = byId("fact-side").value;
      const found = await Promise.all([lookUp("relation", relation.label), lookUp("entity", entity.label)]);
      const isSame = (fact) => fact.side === side && fact.relation === found[0].label && fact.entity === found[1].label;
      if (!this.facts.some(isSame)) this.#facts.push({ side, relation: found[0], entity: found[1] });
      entity.set({ label: "" }); // the relation stays, since the next fact often has it too
      this.#changed();
    } catch (error) {
      const choose = (match) => {
        this.#boxes[error.kind].set(match);
        this.#add();
      };
      const choices = error instanceof Unresolved ? chips(error.choices, choose) : [];
      byId("fact-error").replaceChildren(element("p", {}, error.message), ...choices);
    }
  }

  #changed() {
    byId("fact-error").replaceChildren();
    this.#draw();
    this.onChange();
  }

  #draw() {
    const others = this.#facts.map((fact) => fact.entity);
    const rows = this.#facts.map((fact) => {
      const ends = [[element("bdi", {}, this.name || "It")], named(fact.entity, others)];
      const [head, tail] = fact.side === "tail" ? ends : ends.reverse();
      const remove = () => {
        this.#facts = this.#facts.filter((other) => other !== fact);
        this.#changed();
      };
      const words = element("span", {}, ...head, " · ", ...named(fact.relation), " · ", ...tail);
      return element("li", {}, words, button(remove, "Remove"));
    });
    byId("facts").replaceChildren(...rows);
  }
}
