// The tab's title counts what needs you. A hidden tab stops its live updates, so this also asks, rarely.
const EVERY_MS = 60_000;

const countIn = (page) => page.querySelector("#navigation .count")?.textContent;
const prefixOf = (count) => (count ? `(${count}) ` : "");
const bareTitle = document.title.slice(prefixOf(countIn(document)).length);

export function showCountOf(page) {
  document.title = prefixOf(countIn(page)) + bareTitle;
}

async function ask(url) {
  const response = await fetch(url, { headers: { "HX-Request": "true" } }).catch(() => null);
  if (!response?.ok) return;
  const count = Number(await response.text());
  document.title = prefixOf(count && count.toLocaleString("en")) + bareTitle;
}

export function startTab() {
  const url = document.body.dataset.countUrl;
  if (url) setInterval(() => ask(url), EVERY_MS);
}
