// Writing a note quickly: the workspace's usual notes.

import { openPanel } from "./widgets.js";

// On a Mac, Option with a digit types a character.
const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);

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

export function addToNote(panel, note) {
  write(panel, (before) => (before.includes(note) ? before : `${before}${before && "\n\n"}${note}`));
}

function useNote(button) {
  addToNote(button.closest("[data-panel]"), button.value);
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
  if (!button) return;
  event.preventDefault();
  useNote(button);
}

export function labelNoteKeys(root) {
  if (IS_MAC) for (const label of root.querySelectorAll("[data-note-modifier]")) label.textContent = "Ctrl";
}

export function startNotes() {
  document.addEventListener("keydown", press);
  document.addEventListener("click", ({ target }) => target.closest("[data-note]") && useNote(target.closest("[data-note]")));
}
