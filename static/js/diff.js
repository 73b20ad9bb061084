// A diff's files: fetching them as they come near, the list of them, the viewed marks and the layout.

import { tryStorage } from "./drafts.js";
import { plainKeyOf } from "./keys.js";
import { post } from "./widgets.js";

const diff = document.getElementById("diff");
const NEAR = "1500px 0px";
const fetching = new WeakMap();
let nearness, topmost, currentFile;

// Whether a number is in a range that is written as its start and its stop.
function holds(range, number) {
  const [start, stop] = range.split(" ").map(Number);
  return start <= number && number < stop;
}

// Puts what a link stands for in its place. If that fails, the link stays and can be pressed.
export function load(link) {
  if (!fetching.has(link)) {
    const parent = link.parentElement;
    const asked = htmx.ajax("GET", link.getAttribute("href"), { source: link, target: link, swap: "outerHTML settle:0ms" });
    fetching.set(link, asked.catch(() => {}).then(() => (link.isConnected ? fetching.delete(link) : watch(parent))));
  }
  return fetching.get(link);
}

function watch(root) {
  for (const link of root.querySelectorAll(".lazy:not([style])")) {
    link.style.setProperty("--size", link.dataset.size ?? 0);
    nearness.observe(link);
  }
  for (const part of root.querySelectorAll(".part:not([style])")) {
    part.style.containIntrinsicSize = `auto ${20 * part.querySelectorAll(".line, .hunk").length}px`;
  }
  for (const file of root.querySelectorAll(".file")) topmost.observe(file);
}

async function prefetch() {
  for (let link; (link = diff.querySelector(".lazy[data-files], [open] > .lazy")); ) {
    await new Promise((resume) => (window.requestIdleCallback ?? setTimeout)(resume));
    if (link.isConnected) await load(link);
    if (link.isConnected) return;
  }
}

export async function fileNumbered(number) {
  const link = [...diff.querySelectorAll("[data-files]")].find((each) => holds(each.dataset.files, number));
  if (link) await load(link);
  return document.getElementById(`file-${number}`);
}

function pathOf(link) {
  const folder = link.parentElement.querySelector("p");
  return (folder ? `${folder.textContent}/` : "") + link.firstElementChild.textContent;
}

// Finds a line, or without a number its file, and fetches and unfolds whatever hides it.
export async function reveal(path, side, number) {
  const listed = [...(diff?.querySelectorAll("[data-jump]") ?? [])].find((link) => pathOf(link) === path);
  const file = diff?.querySelector(`.file[data-path="${CSS.escape(path)}"]`) ?? (listed && (await fileNumbered(Number(listed.dataset.jump))));
  if (!file) return undefined;
  file.firstElementChild.open = true;
  if (!number) return file;
  const link = [...file.querySelectorAll(".lazy")].find((each) => holds(each.dataset[side], number));
  if (link) await load(link);
  return [...file.querySelectorAll(`.line > .${side}`)].find((each) => Number(each.textContent) === number)?.parentElement;
}

function listed(file) {
  return diff.querySelector(`[data-jump="${file.dataset.file}"]`);
}

function makeCurrent(file) {
  currentFile = file;
  diff.querySelector(".jump [aria-current]")?.removeAttribute("aria-current");
  const link = listed(file);
  link?.setAttribute("aria-current", "true");
  if (!link?.checkVisibility()) return;
  // Not scrollIntoView, which would move the page too.
  const list = link.closest("nav");
  const [own, room] = [link, list].map((each) => each.getBoundingClientRect());
  if (own.top < room.top || own.bottom > room.bottom) list.scrollTop += own.top - room.top - room.height / 2;
}

async function goTo(number) {
  const file = await fileNumbered(number);
  file?.scrollIntoView();
  file?.querySelector("summary").focus({ preventScroll: true });
  if (file) makeCurrent(file);
}

// The file with the focus if that is on the screen, and otherwise the one at the screen's top.
function fileInUse() {
  const isShown = (file) => file && file.getBoundingClientRect().bottom > 0 && file.getBoundingClientRect().top < innerHeight;
  return [document.activeElement.closest(".file"), currentFile].find(isShown);
}

function showViewed(file, isViewed) {
  const button = file.querySelector(":scope > .viewed");
  Object.assign(button, { ariaPressed: isViewed, name: isViewed ? "unviewed" : "viewed" });
  listed(file)?.classList.toggle("viewed", isViewed);
  const count = diff.querySelector("[data-viewed-count]");
  count.textContent = Number(count.textContent) + (isViewed ? 1 : -1);
  const wasAbove = file.getBoundingClientRect().top < 0;
  file.firstElementChild.open = !isViewed;
  if (wasAbove) file.scrollIntoView();
}

async function toggleViewed(file) {
  const { name, value } = file.querySelector(":scope > .viewed");
  showViewed(file, name === "viewed");
  if ((await post(diff.dataset.url, { [name]: value })) === undefined) showViewed(file, name !== "viewed");
}

function setLayout(layout) {
  const kept = fileInUse() && document.elementFromPoint(innerWidth * 0.6, 60)?.closest(".line");
  const top = kept?.getBoundingClientRect().top;
  diff.classList.toggle("split", layout === "split");
  for (const button of diff.querySelectorAll("[data-layout]")) button.ariaPressed = button.dataset.layout === layout;
  if (kept) scrollBy(0, kept.getBoundingClientRect().top - top);
  tryStorage(() => (localStorage.diffLayout = layout));
}

function filter(words) {
  for (const link of diff.querySelectorAll("[data-jump]")) link.hidden = !pathOf(link).toLowerCase().includes(words.trim().toLowerCase());
  for (const folder of diff.querySelectorAll(".jump nav > div")) folder.hidden = !folder.querySelector("a:not([hidden])");
}

function click(event) {
  const control = event.target.closest(".lazy, [data-jump], [data-layout], button.viewed");
  if (!control || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (control.matches(".lazy")) load(control);
  else if (control.dataset.jump) goTo(Number(control.dataset.jump));
  else if (control.dataset.layout) setLayout(control.dataset.layout);
  else toggleViewed(control.closest(".file"));
}

function press(event) {
  const key = plainKeyOf(event);
  if (!["f", "b", "v", "d"].includes(key)) return;
  event.preventDefault();
  const file = fileInUse();
  const number = Number((file ?? diff.querySelector(".file"))?.dataset.file);
  // The first press goes to the file that is in view.
  const hasBegun = file && (file.contains(document.activeElement) || file.getBoundingClientRect().top < 0);
  if (key === "d") setLayout(diff.matches(".split") ? "unified" : "split");
  else if (key === "f") goTo(hasBegun ? number + 1 : number);
  else if (key === "b") goTo(Math.max(number - 1, 0));
  else if (file && !event.repeat) {
    const wasViewed = file.querySelector(":scope > .viewed").name !== "viewed";
    toggleViewed(file);
    file.querySelector("summary").focus({ preventScroll: true });
    if (!wasViewed) goTo(number + 1);
  }
}

export function startDiff() {
  if (!diff) return;
  const fetchNear = (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && target.isConnected && load(target));
  nearness = new IntersectionObserver(fetchNear, { rootMargin: NEAR });
  topmost = new IntersectionObserver((entries) => entries.forEach((each) => each.isIntersecting && makeCurrent(each.target)), { rootMargin: "-2% 0px -97% 0px" });
  currentFile = diff.querySelector(".file");
  setLayout(tryStorage(() => localStorage.diffLayout) ?? "unified");
  if (matchMedia("(max-width: 1000px)").matches) diff.querySelector(".jump")?.removeAttribute("open");
  watch(diff);
  diff.addEventListener("click", click);
  diff.addEventListener("input", ({ target }) => target.matches(".jump input") && filter(target.value));
  document.addEventListener("keydown", press);
  if ("prefetched" in diff.dataset) addEventListener("load", prefetch);
}
