// A key presses the control with that data-key: inside the chosen item, or else on the page itself.

import { isTyping } from "./morph.js";
import { closePanel, toast } from "./widgets.js";

// A page stays on screen until the next one arrives, and a key meant for that one must not act on this one.
// The next may never come, so Esc or some time brings the keys back.
const LEAVING_MS = 10_000;
let leftAt = -Infinity;

function noteLeaving(event) {
  const isElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  const leaves = event.type === "submit" ? event.target.method !== "dialog" : event.target.closest("a[data-key], nav a:not([href^='#'])");
  if (leaves && !isElsewhere && !event.defaultPrevented) leftAt = performance.now();
}

function choose(item) {
  if (!item?.matches("[data-item]")) return;
  document.querySelector(".chosen")?.classList.remove("chosen");
  item.classList.add("chosen");
  item.focus({ preventScroll: true });
  item.scrollIntoView({ block: "nearest" });
}

function step(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const index = items.indexOf(document.activeElement.closest("[data-item]"));
  choose(items[index < 0 ? 0 : index + by]);
}

// Names the shortcut that a key press stands for.
// Latin letters go by what is printed on the key, and other alphabets by the key's place on an English keyboard.
// So do the digits and the slash, which many layouts have elsewhere or only with Shift.
export function shortcutOf({ key, code, shiftKey }) {
  if (/^[a-z\d*?]$/i.test(key)) return shiftKey ? key : key.toLowerCase();
  if (code === "Slash") return shiftKey ? "?" : "/";
  const isOtherAlphabet = /^[^\p{ASCII}\p{Script=Latin}]/u.test(key) || key === "Process";
  const byPlace = (isOtherAlphabet ? /^(?:Key|Digit)(.)$/ : /^Digit(.)$/).exec(code)?.[1];
  return byPlace && !shiftKey ? byPlace.toLowerCase() : key;
}

// The shortcut of a key press, unless it was typed into something or is the browser's.
export function plainKeyOf(event) {
  const isElsewhere = isTyping(event.target) || event.target.closest("[data-panel]") || document.querySelector("dialog[open]");
  return isElsewhere || event.isComposing || event.ctrlKey || event.metaKey || event.altKey ? "" : shortcutOf(event);
}

function controlFor(key) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const inItem = document.activeElement.closest("[data-item]")?.querySelector(selector);
  return inItem ?? document.querySelector(`${selector}:not([data-item] *)`);
}

function press(event) {
  const { target } = event;
  const key = shortcutOf(event);
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (key === "Escape") leftAt = -Infinity;
  if (performance.now() - leftAt < LEAVING_MS) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
    event.preventDefault();
    if (!event.repeat) target.form.requestSubmit(target.closest("[data-panel]")?.querySelector("[data-sends]"));
  } else if (key === "Escape") {
    const panel = target.closest("[data-panel]") ?? document.querySelector("[data-panel]:not([hidden])");
    if (panel) closePanel(panel);
    else if (isTyping(target)) target.blur();
    document.querySelector(".menu[open]")?.removeAttribute("open");
  } else if (!isTyping(target) && !target.closest("[data-panel]") && !event.ctrlKey && !event.metaKey && !event.altKey) {
    if (key === " " && target.matches("button, input, summary")) return;
    const control = controlFor(key);
    if (control) event.preventDefault();
    if (control?.closest(".verdict")?.querySelector("[data-panel]:not([hidden])") && !control.dataset.opens && !control.matches("input")) {
      toast(`${document.querySelector("[data-edit]:not([hidden])") ? "An edit" : "A note"} is open. Send it, or close it with Esc.`);
      return;
    }
    // A key that is held down must not judge one output after another.
    if (control?.matches("[type=search]")) control.focus();
    else if (control && !event.repeat) control.click();
    else if (!control && (key === "j" || key === "k")) step(key === "j" ? 1 : -1);
  }
}

export function startKeys() {
  document.addEventListener("keydown", press);
  for (const name of ["click", "submit"]) addEventListener(name, noteLeaving);
  addEventListener("pageshow", () => (leftAt = -Infinity));
  document.addEventListener("choose", ({ detail }) => choose(detail));
}
