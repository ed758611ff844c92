// The chart's tabs. The app's frame stays alive behind the others, so its entries are kept.

const frame = document.querySelector("iframe");
const notes = document.querySelector('[data-tab="#notes"]');
const tabs = [...document.querySelectorAll("[data-tab]")];
const reloaded = performance.getEntriesByType("navigation")[0].type === "reload";

async function show() {
  const shown = tabs.find((tab) => tab.dataset.tab === location.hash) ?? tabs[0];
  for (const tab of tabs) tab.hidden = tab !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === shown.dataset.tab ? "page" : null;
  }
  if (shown === frame && !frame.src) {
    frame.src = (reloaded && sessionStorage.getItem(location.pathname)) || frame.dataset.url;
  }
  if (shown === notes) notes.innerHTML = await (await fetch(notes.dataset.url)).text();
}

// Reloading the chart returns to the same review, if the browser lets us see its address.
addEventListener("pagehide", () => {
  const address = frame.contentDocument?.querySelector("#review") && frame.contentDocument.URL;
  sessionStorage.setItem(location.pathname, address || "");
});
addEventListener("hashchange", show);
show();
