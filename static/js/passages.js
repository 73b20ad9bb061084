// Comments on an output's text: starting one from the selection, and showing each at its passage.

import { openEditor } from "./comments.js";
import { plainKeyOf } from "./keys.js";
import { toast } from "./widgets.js";

// On a phone, the tap on the button ends the selection before the click arrives.
const LINGER_MS = 500;
const SCOPE = ".review-output, [data-item], .box:has(.verdict)";
let passage;
let forgetting;

function selectedPassage() {
  const selection = getSelection();
  if (!selection.rangeCount || selection.isCollapsed) return undefined;
  const range = selection.getRangeAt(0);
  const output = [...document.querySelectorAll(".output, .difference")].find((each) => range.intersectsNode(each));
  const verdict = output?.closest(SCOPE)?.querySelector(".verdict:has([data-comments])");
  const text = selection.toString().trim();
  return verdict && text ? { text, verdict, block: blockAtEnd(output, range) } : undefined;
}

// The paragraph or the like that a comment on this range goes below.
function blockAtEnd(output, range) {
  const blocks = output.matches(".prose") ? [...output.children].filter((each) => !each.matches(".comment")) : [];
  const reaches = (block) => range.intersectsNode(block) && !(block.contains(range.endContainer) && range.endOffset === 0);
  return blocks.findLast(reaches) ?? output;
}

function setPassage(next) {
  passage = next;
  for (const button of document.querySelectorAll("[data-comments]")) button.hidden = !next?.verdict.contains(button);
}

function followSelection() {
  clearTimeout(forgetting);
  const next = selectedPassage();
  if (next) setPassage(next);
  else forgetting = setTimeout(setPassage, LINGER_MS);
}

function comment() {
  const { text, verdict, block } = selectedPassage() ?? passage ?? {};
  if (!text) return toast(document.querySelector(".line > [href]") ? "Choose a line or select a passage first." : "Select a passage of the output first.");
  getSelection().removeAllRanges();
  setPassage();
  openEditor({ url: verdict.dataset.commentsUrl, fields: { quote: text } }, (form) => block.after(form));
}

// Finds a passage in an output, whatever white space the selection had.
function rangeOf(output, quote) {
  const walker = document.createTreeWalker(output, NodeFilter.SHOW_TEXT);
  const places = [];
  let letters = "";
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest(".comment, button")) continue;
    for (const { 0: letter, index } of node.data.matchAll(/\S/g)) {
      letters += letter;
      places.push([node, index]);
    }
  }
  const wanted = quote.replace(/\s/g, "");
  const start = wanted ? letters.indexOf(wanted) : -1;
  if (start < 0) return undefined;
  const [range, [node, index]] = [new Range(), places[start + wanted.length - 1]];
  range.setStart(...places[start]);
  range.setEnd(node, index + 1);
  return range;
}

function showPassages() {
  const ranges = [];
  for (const card of document.querySelectorAll(":is(#text-comments, .output) > [data-passage]")) {
    const output = card.closest(".output") ?? card.closest(".box").querySelector(".output");
    const range = output && rangeOf(output, card.dataset.passage);
    if (range) ranges.push(range);
    if (range && !output.contains(card) && !card.matches("form")) blockAtEnd(output, range).after(card);
  }
  CSS.highlights?.set("commented", new Highlight(...ranges));
}

export function startPassages() {
  document.addEventListener("selectionchange", followSelection);
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.repeat || plainKeyOf(event) !== "c" || !document.querySelector("[data-comments]")) return;
    event.preventDefault();
    comment();
  });
  document.addEventListener("mousedown", (event) => event.target.closest("[data-comments]") && event.preventDefault());
  document.addEventListener("click", ({ target }) => target.closest("[data-comments]") && comment());
  document.addEventListener("comments-changed", showPassages);
  showPassages();
}
