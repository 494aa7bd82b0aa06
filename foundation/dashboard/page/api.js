// Every answer is the object that `foundation --json` prints.

import { fill, prose } from "/dom.js";

if (location.hash.startsWith("#key=")) {
  localStorage.setItem("key", location.hash.slice("#key=".length));
  history.replaceState(null, "", "/");
}

async function request(address, options) {
  const banner = document.getElementById("offline");
  try {
    const response = await fetch(address, { ...options, headers: { "X-Foundation-Key": localStorage.getItem("key") } });
    const outcome = await response.json();
    banner.hidden = true;
    return outcome;
  } catch {
    const error = { message: "This page has lost foundation.", hint: "Run `foundation ui`, and open its new address." };
    if (banner.hidden) fill(banner, prose(`${error.message} ${error.hint}`)).hidden = false;
    return { status: "failed", error };
  }
}

export const read = (name, query = {}) => request(`/api/${name}?${new URLSearchParams(query)}`);

export const act = (name, body) => request(`/api/${name}`, { method: "POST", body: JSON.stringify(body) });

// Calls `load` when the log has grown, and now and then for what the log does not tell, such as an edited file.
export function onNews(load, seconds = 10) {
  let [seen, loaded] = [null, 0];
  return ({ latest }) => {
    if (latest.error || (latest.data === seen && Date.now() - loaded < seconds * 1000)) return;
    [seen, loaded] = [latest.data, Date.now()];
    load();
  };
}
