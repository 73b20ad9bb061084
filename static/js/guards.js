// A form is sent only on purpose: not by a press that was meant for what was there before, nor past an open edit.

import { hasDraft } from "./drafts.js";
import { openPanel, toast } from "./widgets.js";

// As long as a double click may take, and less than it takes to read anything.
const SETTLE_MS = 500;
const SCOPES = ".verdict, [data-item], main";
const timers = new WeakMap();

function buttonsIn(root) {
  return [...root.querySelectorAll("button")].filter((button) => button.type === "submit" && button.form?.getAttribute("method") === "post");
}

// Makes the submit buttons in `root` ignore presses for a moment.
export function holdBack(root) {
  for (const button of root.matches("button") ? [root] : buttonsIn(root)) {
    button.ariaDisabled = "true";
    clearTimeout(timers.get(button));
    timers.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLE_MS));
  }
}

// Identifies a button by what it does and to what, since an update may put an equal one in its place.
function actionKey({ form, name, value }) {
  const fields = [...form.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken], [name=next])")];
  return JSON.stringify([form.getAttribute("action"), name, value, ...fields.map((field) => field.value)]);
}

function placedButtons() {
  const visible = buttonsIn(document).filter((button) => button.checkVisibility());
  return visible.map((button) => ({ button, act: actionKey(button), box: button.getBoundingClientRect() }));
}

// Changes the page, and holds back each button that is new there or has moved.
export function changeAndHoldBackMoved(change) {
  const before = new Map();
  for (const { button, act, box } of placedButtons()) {
    if (!button.ariaDisabled) before.set(act, [...(before.get(act) ?? []), box]);
  }
  change();
  for (const { button, act, box } of placedButtons()) {
    const isNear = (old) => Math.abs(old.top - box.top) < box.height / 2 && Math.abs(old.left - box.left) < box.width / 2;
    if (!before.get(act)?.some(isNear)) holdBack(button);
  }
}

// Finds a panel whose text would be lost if this form were sent.
function unsentPanel(form, control) {
  const scope = control.closest(SCOPES);
  if (!scope || control.closest("[data-panel]")) return undefined;
  // The lesson of the last verdict makes way for that of the next.
  const others = [...document.querySelectorAll("[data-panel]")].filter((panel) => panel.closest(SCOPES) === scope || panel.closest(".last"));
  const holdsText = (panel) => [...panel.querySelectorAll("textarea, select")].some((field) => field.value.trim());
  // Closing an edit keeps it, and approving the text without it would lose it for good.
  const isLost = (panel) => form.matches("[data-approves]") && panel.matches("[data-edit]") && hasDraft(panel);
  return others.find((panel) => (panel.hidden ? isLost(panel) : holdsText(panel)));
}

function guard(event) {
  const { target: form, submitter } = event;
  // A comment or a mark is saved without touching anything else.
  if (form.getAttribute("method") !== "post" || form.matches("[data-stays]")) return;
  const panel = unsentPanel(form, submitter ?? form);
  if (!panel && !submitter?.ariaDisabled) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  if (!panel) return toast("That had only just appeared or moved, so nothing was done.");
  openPanel(panel);
  toast(panel.matches("[data-edit]") ? "Your edit is not saved. Choose “Save and approve”, or discard it." : "Something else is open. Send it, or close it first.");
}

export function startGuards() {
  // After a form, the pointer is still where its button was, so every button waits.
  const followsForm = document.body.dataset.user && performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  const holdBackPage = () => document.querySelectorAll(followsForm ? "main" : ".verdict, [data-item], [data-live]").forEach(holdBack);
  addEventListener("submit", guard, { capture: true });
  addEventListener("pageshow", ({ persisted }) => persisted && holdBackPage());
  holdBackPage();
}
