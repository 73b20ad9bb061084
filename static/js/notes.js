// Writing a note quickly: quoting the selected passage of the output, and the workspace's usual notes.

import { shortcutOf } from "./keys.js";
import { isTyping } from "./morph.js";
import { openPanel, toast } from "./widgets.js";

const LONGEST_QUOTE = 1000;
// On a phone, the tap on the button ends the selection before the click arrives.
const LINGER_MS = 500;
// On a Mac, Option with a digit types a character.
const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);
const SCOPE = ".review-output, [data-item], .box:has(.verdict)";
let passage;
let forgetting;

function selectedPassage() {
  const selection = getSelection();
  if (!selection.rangeCount || selection.isCollapsed) return undefined;
  const range = selection.getRangeAt(0);
  const output = [...document.querySelectorAll(".output, .difference")].find((each) => range.intersectsNode(each));
  const verdict = output?.closest(SCOPE)?.querySelector(".verdict:has([data-quote])");
  const text = selection.toString().trim();
  return verdict && text ? { text, verdict } : undefined;
}

function setPassage(next) {
  passage = next;
  for (const button of document.querySelectorAll("[data-quote]")) button.hidden = !next?.verdict.contains(button);
}

function followSelection() {
  clearTimeout(forgetting);
  const next = selectedPassage();
  if (next) setPassage(next);
  else forgetting = setTimeout(setPassage, LINGER_MS);
}

function panelOf(verdict) {
  return verdict?.querySelector("[data-panel]:not([hidden]):has([name=note])") ?? verdict?.querySelector("[data-panel]:has([name=note])");
}

function write(panel, compose) {
  if (panel.hidden) openPanel(panel);
  const field = panel.querySelector("[name=note]");
  field.value = compose(field.value.trimEnd());
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
  field.scrollTop = field.scrollHeight;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function quote() {
  const { text, verdict } = selectedPassage() ?? passage ?? {};
  if (!text) return toast("Select a passage of the output first.");
  const letters = [...text];
  const kept = letters.length > LONGEST_QUOTE ? `${letters.slice(0, LONGEST_QUOTE).join("")}…` : text;
  const lines = kept.split(/\r\n|[\n\r\v\f\x85\u2028\u2029]/).map((line) => `> ${line}`.trimEnd());
  getSelection().removeAllRanges();
  setPassage();
  write(panelOf(verdict), (before) => `${before}${before && "\n\n"}${lines.join("\n")}\n\n`);
}

function useNote(button) {
  const note = button.value;
  // The blank line keeps it out of a quotation before it.
  write(button.closest("[data-panel]"), (before) => (before.includes(note) ? before : `${before}${before && "\n\n"}${note}`));
}

function noteFor(digit) {
  const active = document.activeElement;
  const verdict = active.closest(".verdict") ?? active.closest("[data-item]")?.querySelector(".verdict") ?? document.querySelector(":is(.review-output, .batch) .verdict");
  return panelOf(verdict)?.querySelector(`[data-note="${digit}"]`);
}

function press(event) {
  if (event.isComposing || event.repeat || event.metaKey || document.querySelector("dialog[open]")) return;
  const digit = /^Digit([1-9])$/.exec(event.code)?.[1];
  const button = digit && event.ctrlKey === IS_MAC && event.altKey !== IS_MAC && noteFor(digit);
  const isQuote = shortcutOf(event) === "q" && !event.ctrlKey && !event.altKey && !isTyping(event.target) && document.querySelector("[data-quote]");
  if (button || isQuote) event.preventDefault();
  if (button) useNote(button);
  else if (isQuote) quote();
}

export function labelNoteKeys(root) {
  if (IS_MAC) for (const label of root.querySelectorAll("[data-note-modifier]")) label.textContent = "Ctrl";
}

export function startNotes() {
  document.addEventListener("selectionchange", followSelection);
  document.addEventListener("keydown", press);
  document.addEventListener("mousedown", (event) => event.target.closest("[data-quote]") && event.preventDefault());
  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-quote]")) quote();
    else if (target.closest("[data-note]")) useNote(target.closest("[data-note]"));
  });
}
