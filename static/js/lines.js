// Picking lines of a diff for a comment: by clicking or dragging on their numbers, or with the arrow keys.

import { openEditor, editorsIn } from "./comments.js";
import { fileNumbered, load } from "./diff.js";
import { plainKeyOf } from "./keys.js";

const diff = document.getElementById("diff");
// The lines at both ends, their side, and the editor that was opened for them.
let picked;
let isDragging = false;

const numberOf = (line, side) => line?.querySelector(`:scope > .${side}`);
const fileOf = (line) => line.closest(".file");

function sideOf(line) {
  return line.matches(".removed") ? "old" : "new";
}

function pick(from, to, side, editor) {
  for (const line of diff.querySelectorAll(".picked")) line.classList.remove("picked");
  picked = from && { from, to, side, editor };
  if (!picked) return;
  const lines = [...fileOf(from).querySelectorAll(`.line:has(> .${side})`)];
  const ends = [lines.indexOf(from), lines.indexOf(to)];
  picked.lines = lines.slice(Math.min(...ends), Math.max(...ends) + 1);
  for (const line of picked.lines) line.classList.add("picked");
}

// A range lies on one side. One that began at an unchanged line takes the side of the line that it reaches.
function extendTo(line) {
  if (!picked || !line || fileOf(line) !== fileOf(picked.from)) return false;
  const side = [picked.side, sideOf(line)].find((each) => numberOf(line, each) && numberOf(picked.from, each));
  if (side) pick(picked.from, line, side, picked.editor);
  return Boolean(side);
}

function comment() {
  const { lines, side, editor } = picked;
  const [first, last] = [lines[0], lines.at(-1)].map((line) => numberOf(line, side));
  if (!last.href) return;
  const fields = { first_line: first.textContent, last_line: last.textContent };
  const place = { url: last.getAttribute("href"), fields, path: fileOf(last).dataset.path, side };
  picked.editor = openEditor(place, (form) => lines.at(-1).append(form), editor?.isConnected ? editor : undefined);
}

function focusOn(line) {
  line.tabIndex = -1;
  line.focus({ preventScroll: true });
  line.scrollIntoView({ block: "nearest" });
}

function pointerDown(event) {
  const line = event.target.closest(".line");
  diff.dataset.selecting = event.target.closest(".twin, .removed") ? "old" : "new";
  if (!event.target.matches(".line > a[href]") || event.button || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  isDragging = true;
  // A finger has no Shift key, so a second tap extends a comment that is still empty.
  const isEmpty = picked?.editor?.isConnected && !picked.editor.elements.text.value;
  const isExtending = event.shiftKey || (isEmpty && event.sourceCapabilities?.firesTouchEvents) || (isEmpty && matchMedia("(hover: none)").matches);
  if (!(isExtending && extendTo(line))) pick(line, line, event.target.className, isEmpty ? picked.editor : undefined);
}

function pointerUp() {
  if (isDragging && picked) comment();
  isDragging = false;
}

function click(event) {
  if (!event.target.matches(".line > a[href]") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  // A screen reader's click comes without a press.
  if (event.detail) return;
  pick(event.target.parentElement, event.target.parentElement, event.target.className);
  comment();
}

// Finds the next line in a file, and fetches it if need be.
async function lineBeside(from, by) {
  const stops = [...fileOf(from).querySelectorAll("summary, [open] .line, [open] > .lazy")];
  const next = stops[stops.indexOf(from) + by];
  if (!next?.matches(".lazy")) return next;
  await load(next);
  return next.isConnected ? undefined : lineBeside(from, by);
}

async function move(from, by, isExtending) {
  let next = await lineBeside(from, by);
  if (isExtending && from.matches(".line")) {
    if (picked?.to !== from) pick(from, from, sideOf(from));
    while (next?.matches(".line") && !extendTo(next)) next = await lineBeside(next, by);
    if (next?.matches(".line")) focusOn(next);
    return;
  }
  if (!next) {
    const file = await fileNumbered(Number(fileOf(from).dataset.file) + by);
    next = [...(file?.querySelectorAll("summary, [open] .line") ?? [])].at(by > 0 ? 0 : -1);
  }
  if (!next) return;
  pick();
  if (next.matches(".line")) focusOn(next);
  else next.focus();
}

// Picks the lines in which text is selected, or else the one with the focus.
function pickInUse(target) {
  const selection = getSelection();
  const lineOf = (node) => (node?.closest ? node : node?.parentElement)?.closest(".line");
  const [from, to] = selection.isCollapsed ? [] : [lineOf(selection.anchorNode), lineOf(selection.focusNode)];
  if (from) {
    pick(from, from, sideOf(from));
    extendTo(to);
    selection.removeAllRanges();
  } else if (target.matches(".line") && picked?.to !== target) pick(target, target, sideOf(target));
  return Boolean(from) || target.matches(".line");
}

function press(event) {
  const [key, { target }] = [plainKeyOf(event), event];
  const by = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (by && target.matches(".line, .file summary")) move(target, by, event.shiftKey);
  else if ((key === "c" || (key === "Enter" && target.matches(".line"))) && pickInUse(target)) comment();
  else if (key === "Escape" && !editorsIn(diff).length) return pick();
  else return;
  event.preventDefault();
}

export function startLines() {
  if (!diff) return;
  diff.addEventListener("mousedown", pointerDown);
  diff.addEventListener("mouseover", ({ target }) => isDragging && extendTo(target.closest(".line")));
  addEventListener("mouseup", pointerUp);
  diff.addEventListener("click", click);
  diff.addEventListener("editor-closed", ({ target }) => {
    pick();
    if (target.matches(".line")) focusOn(target);
  });
  document.addEventListener("keydown", press);
}
