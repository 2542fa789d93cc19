/** An element. Strings among its children become text nodes, so a label is never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** A label's display name, with the label after it where the two differ. */
export function named(label, name) {
  const shown = [element("bdi", {}, name ?? label)];
  return name && name !== label ? [...shown, " ", element("bdi", { className: "note" }, label)] : shown;
}

export async function ask(route, parameters = {}) {
  const response = await fetch(`api/${route}?${new URLSearchParams(parameters)}`).catch(() => {
    throw new Error("The server does not answer. Is intse serve still running?");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server answered ${response.status}.`);
}

/** A function whose every call starts a turn, and gives a test of whether that turn is still the newest. */
export function turns() {
  let newest = 0;
  return () => {
    const mine = ++newest;
    return () => mine === newest;
  };
}
