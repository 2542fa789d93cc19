import { ask, element, named, turns } from "./common.js";

/** A text box that offers matching labels. It shows display names, and remembers the label behind one. */
export class Completion {
  #matches = [];
  #active = -1;
  #chosen = null;
  #nextTurn = turns();

  constructor(kind, top, onChoice) {
    Object.assign(this, { kind, top, onChoice });
    this.input = document.getElementById(kind);
    this.list = document.getElementById(`${kind}-options`);
    this.input.addEventListener("input", () => {
      this.#chosen = null;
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

  set(label, name) {
    this.#chosen = label;
    this.input.value = name ?? label;
    this.close();
  }

  close() {
    this.#nextTurn();
    this.#show([]);
  }

  async #offer() {
    const isNewest = this.#nextTurn();
    const text = this.#chosen === null ? this.input.value : "";
    // Completion is only a help: if the server is gone, predicting says so.
    const matches = await ask("search", { text, kind: this.kind, top: this.top }).catch(() => []);
    if (isNewest()) this.#show(matches, text ? 0 : -1);
  }

  #show(matches, active = -1) {
    this.#matches = matches;
    const options = matches.map((match, place) =>
      element(
        "li",
        { id: `${this.kind}-${place}`, role: "option", onclick: () => this.#choose(match) },
        ...named(match.label, match.name),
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
    this.set(match.label, match.name);
    this.onChoice();
  }

  #press(event) {
    const count = this.#matches.length;
    if (event.isComposing) return;
    if (event.key === "ArrowDown" && !count) this.#offer();
    else if (event.key === "ArrowDown") this.#activate((this.#active + 1) % count);
    else if (event.key === "ArrowUp") this.#activate((this.#active > 0 ? this.#active : count) - 1);
    else if (event.key === "Enter" && this.#active >= 0) this.#choose(this.#matches[this.#active]);
    else if (event.key === "Escape") this.close();
    else return;
    event.preventDefault();
  }
}
