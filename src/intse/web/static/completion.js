import { ask, element, turns } from "./common.js";
import { named, shortName } from "./names.js";

const OFFERS = { entity: 12, relation: 500 };

/** A text box that offers matching labels. It shows display names, and remembers the label behind one. */
export class Completion {
  #matches = [];
  #active = -1;
  #chosen = null;
  #dismissed = false; // by Escape, so that the text stands as it was typed
  #nextTurn = turns();

  constructor(id, kind, onChoice) {
    Object.assign(this, { kind, onChoice });
    this.input = document.getElementById(id);
    this.list = document.getElementById(`${id}-options`);
    this.input.addEventListener("input", () => {
      this.#chosen = null;
      this.#activate(-1); // what is on offer was for the text before
      this.#offer();
    });
    this.input.addEventListener("focus", () => {
      this.input.select();
      this.#offer();
    });
    this.input.addEventListener("click", () => this.#offer());
    this.input.addEventListener("blur", () => this.close());
    this.input.addEventListener("keydown", (event) => this.#press(event));
    this.list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus in the box
  }

  get label() {
    return this.#chosen ?? this.input.value;
  }

  set(thing) {
    this.#chosen = thing.label || null;
    this.input.value = shortName(thing);
    this.close();
  }

  close() {
    this.#nextTurn();
    this.#show([]);
  }

  async #offer() {
    this.#dismissed = false;
    const isNewest = this.#nextTurn();
    const text = this.#chosen === null ? this.input.value : "";
    const matches = await this.#search(text);
    if (isNewest()) this.#show(matches, text ? 0 : -1);
  }

  #search(text) {
    // Completion is only a help: if the server is gone, predicting says so.
    return ask("search", { text, kind: this.kind, top: OFFERS[this.kind] }).catch(() => []);
  }

  /** Takes the highlighted match, or waits for the first one. False if the text was changed meanwhile. */
  async #complete() {
    const text = this.input.value;
    let match = this.#matches[this.#active];
    if (!match && text && this.#chosen === null && !this.#dismissed) {
      [match] = await this.#search(text);
      if (this.input.value !== text) return false;
    }
    if (match) this.set(match);
    return true;
  }

  #show(matches, active = -1) {
    this.#matches = matches;
    const options = matches.map((match, place) =>
      element(
        "li",
        { id: `${this.input.id}-${place}`, role: "option", onclick: () => this.#choose(match) },
        ...named(match, matches),
      ),
    );
    this.list.replaceChildren(...options);
    this.list.hidden = !options.length;
    this.input.ariaExpanded = String(options.length > 0);
    this.#activate(active);
  }

  #activate(place) {
    const option = this.list.children[place];
    this.#active = option ? place : -1;
    for (const other of this.list.children) other.ariaSelected = String(other === option);
    this.input.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest" });
  }

  #choose(match) {
    this.set(match);
    this.onChoice();
  }

  #press(event) {
    const count = this.#matches.length;
    if (event.isComposing) return;
    if (event.key === "Tab") this.#complete();
    if (event.key === "Escape") this.#dismissed = true;
    if (event.key === "ArrowDown" && !count) this.#offer();
    else if (event.key === "ArrowDown") this.#activate((this.#active + 1) % count);
    else if (event.key === "ArrowUp") this.#activate((this.#active > 0 ? this.#active : count) - 1);
    else if (event.key === "Enter") this.#complete().then((isCurrent) => isCurrent && this.onChoice());
    else if (event.key === "Escape") this.close();
    else return;
    event.preventDefault();
  }
}
