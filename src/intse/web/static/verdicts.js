import { button, byId, element } from "./common.js";

// Text that a spreadsheet would run as a formula. It gains an apostrophe, which `intse review` takes off again.
const FORMULA = /^'*(?![-+]?[0-9]+(\.[0-9]+)?$)\s*[-=+@\ufeff]/;

/** A reviewer's verdicts on one run. They stay in the browser: the server is never told. */
export class Verdicts {
  #byFact = new Map(); // a fact's three labels as JSON, to "accept" or "reject"
  #isStored = true;
  #key;

  constructor(run) {
    this.#key = `intse verdicts ${run}`;
    byId("download").onclick = () => this.#download();
    byId("clear").onclick = () => confirm("Forget all of these verdicts?") && this.#change(() => this.#byFact.clear());
    addEventListener("storage", () => this.#load()); // from another tab
    this.#load();
  }

  /** Accept and Reject, for one fact. Pressing the chosen one again takes the verdict back. */
  buttons({ head, relation, tail }) {
    const fact = JSON.stringify([head, relation, tail]);
    const choice = (verdict, text) => {
      const toggle = () => (this.#byFact.get(fact) === verdict ? this.#byFact.delete(fact) : this.#byFact.set(fact, verdict));
      const made = button(() => this.#change(toggle), text);
      Object.assign(made.dataset, { fact, verdict });
      return this.#mark(made);
    };
    return element("div", { className: "verdict" }, choice("accept", "Accept"), choice("reject", "Reject"));
  }

  #mark(choice) {
    choice.ariaPressed = String(this.#byFact.get(choice.dataset.fact) === choice.dataset.verdict);
    return choice;
  }

  #load() {
    try {
      this.#byFact = new Map(JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      this.#isStored = false;
    }
    this.#show();
  }

  #change(edit) {
    edit();
    try {
      localStorage.setItem(this.#key, JSON.stringify([...this.#byFact]));
      this.#isStored = true;
    } catch {
      this.#isStored = false;
    }
    this.#show();
  }

  #show() {
    const count = (wanted) => [...this.#byFact.values()].filter((verdict) => verdict === wanted).length;
    byId("review").hidden = this.#byFact.size === 0;
    byId("tally").textContent = `${count("accept")} accepted, ${count("reject")} rejected`;
    byId("keeping").textContent = this.#isStored
      ? "Verdicts stay in this browser."
      : "This browser cannot keep verdicts, so download them before you leave.";
    for (const choice of document.querySelectorAll("[data-verdict]")) this.#mark(choice);
  }

  #download() {
    const rows = [...this.#byFact].map(([fact, verdict]) => [...JSON.parse(fact), verdict]);
    const lines = [["head", "relation", "tail", "verdict"], ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    element("a", { href, download: "verdicts.csv" }).click();
  }
}

function csvCell(text) {
  const inert = FORMULA.test(text) ? `'${text}` : text;
  // Some spreadsheets split rows at semicolons or tabs, and a reader may trim a bare cell's spaces.
  return /[",;\r\n\t]|^\s|\s$/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
