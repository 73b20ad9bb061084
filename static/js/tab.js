// The tab's title counts what needs you, and the header warns when no worker is alive.
// A hidden tab stops its live updates, and a dead worker causes none, so this also asks, rarely.
const EVERY_MS = 30_000;

const countIn = (page) => page.querySelector("#navigation .count")?.textContent;
const prefixOf = (count) => (count ? `(${count}) ` : "");
const bareTitle = document.title.slice(prefixOf(countIn(document)).length);
const warning = document.getElementById("no-worker");

export function showStatusOf(page) {
  document.title = prefixOf(countIn(page)) + bareTitle;
  if (warning) warning.hidden = page.getElementById("no-worker")?.hidden ?? true;
}

async function ask(url) {
  const response = await fetch(url, { headers: { "HX-Request": "true" } }).catch(() => null);
  if (!response?.ok) return;
  const { needs, hasWorker } = await response.json();
  document.title = prefixOf(needs && needs.toLocaleString("en")) + bareTitle;
  warning.hidden = hasWorker;
}

export function startTab() {
  const url = document.body.dataset.statusUrl;
  if (url) setInterval(() => ask(url), EVERY_MS);
}
