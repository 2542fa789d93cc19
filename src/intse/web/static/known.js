import { ask, byId, element } from "./common.js";
import { showEvidence } from "./evidence.js";
import { chips } from "./names.js";

export const FIRST_KNOWN = 12;
const MORE_KNOWN = 100;

/** Lists a query's known answers, from their first page. `explain` gives the explanation of one, by its label. */
export function showKnown(query, { count, answers }, explain, legend) {
  const [list, more, pane] = ["known", "more", "known-evidence"].map(byId);
  const shown = element("div");

  function toggle({ label }, chip) {
    pane.hidden = chip.ariaExpanded === "true";
    for (const other of shown.children) other.ariaExpanded = String(other === chip && !pane.hidden);
    if (!pane.hidden) showEvidence(pane, explain(label), legend);
  }

  function add(page) {
    chips(page, toggle).forEach((chip, place) => {
      if (page[place].accepted) chip.append(element("span", { className: "tag" }, "accepted"));
      shown.append(Object.assign(chip, { ariaExpanded: "false" }));
    });
    if (!shown.isConnected) return; // another question was asked meanwhile
    const left = count - shown.children.length;
    more.textContent = `Show ${Math.min(left, MORE_KNOWN)} more`;
    more.hidden = left <= 0;
    more.disabled = false;
  }

  more.onclick = async () => {
    more.disabled = true;
    try {
      add((await ask("known", { ...query, skip: shown.children.length, top: MORE_KNOWN })).answers);
    } catch (error) {
      if (shown.isConnected) Object.assign(more, { textContent: `${error.message} Try again`, disabled: false });
    }
  };
  byId("known-count").textContent = `${count ? count.toLocaleString("en") : "No"} known answer${count === 1 ? "" : "s"}`;
  list.replaceChildren(shown);
  pane.hidden = true;
  add(answers);
}
