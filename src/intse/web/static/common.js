/** An element. Strings among its children become text nodes, so a label is never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const byId = (id) => document.getElementById(id);

export const button = (onclick, ...children) => element("button", { type: "button", onclick }, ...children);

export const ask = (route, parameters = {}) => request(`api/${route}?${new URLSearchParams(parameters)}`);

export function post(route, body) {
  const headers = { "Content-Type": "application/json" };
  return request(`api/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
}

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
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
