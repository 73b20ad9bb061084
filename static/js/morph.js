// Brings the page's [data-live] regions up to date, child by child, and leaves alone whatever is in use.

import { isChanged } from "./drafts.js";

const POINTER_REST_MS = 1200;
const TYPED = "textarea, input:not([type=checkbox], [type=radio]), form:has([data-version]) select";
const served = new WeakMap();
let pointerMovedAt = -Infinity;

addEventListener("pointermove", () => (pointerMovedAt = performance.now()));

// What the server sent for an element, less the parts that differ on every request.
function signature(element) {
  return element.outerHTML.replace(/(csrfmiddlewaretoken" value=")\w+|(<time [^>]*>)[^<]*/g, "$1$2");
}

export function remember(root) {
  for (const child of root.querySelectorAll("[data-live] > *")) served.set(child, signature(child));
}

export function isTyping(element) {
  return element?.matches("textarea, select, input:not([type=checkbox], [type=radio])") ?? false;
}

function isInUse(element) {
  const selection = getSelection();
  return (
    (element.contains(document.activeElement) && isTyping(document.activeElement)) ||
    (!selection.isCollapsed && selection.containsNode(element, true)) ||
    element.querySelector("[data-panel]:not([hidden])") !== null ||
    [...element.querySelectorAll(TYPED)].some((field) => field.checkVisibility() && isChanged(field))
  );
}

function childrenByKey(parent) {
  let unnamed = 0;
  return new Map([...parent.children].map((child) => [child.id || `${unnamed++}`, child]));
}

function showsAnotherOutput(old, fresh) {
  return old?.querySelector("[name=output_id]")?.value !== fresh.querySelector("[name=output_id]")?.value;
}

// Deselects the item, so that the next key cannot judge an output that the person has not seen.
function unchoose(element) {
  const item = element.closest("[data-item]");
  item?.classList.remove("chosen");
  if (item?.contains(document.activeElement)) document.activeElement.blur();
}

function replace(old, fresh) {
  const controls = "a, button, summary";
  const focused = [old, ...old.querySelectorAll(controls)].indexOf(document.activeElement);
  const wasOpen = [...old.querySelectorAll("details")].map((details) => details.open);
  fresh.classList.toggle("chosen", old.classList.contains("chosen"));
  old.replaceWith(fresh);
  fresh.querySelectorAll("details").forEach((details, index) => (details.open ||= wasOpen[index]));
  [fresh, ...fresh.querySelectorAll(controls)][focused]?.focus({ preventScroll: true });
}

// Updates one region. Returns false if something had to be left as it was.
function update(region, fresh, options) {
  const [have, want] = [childrenByKey(region), childrenByKey(fresh)];
  const gone = region.dataset.live === "grows" ? [] : [...have].filter(([key]) => !want.has(key));
  // Removing a row would slide another one's buttons under a pointer that is about to click.
  const isAiming = options.isPoll && region.matches(":hover") && performance.now() - pointerMovedAt < POINTER_REST_MS;
  let isComplete = true;
  for (const [, child] of gone) {
    if (isAiming || isInUse(child)) isComplete = false;
    else child.remove();
  }
  let previous = region.dataset.live === "grows" ? region.lastElementChild : null;
  for (const [key, child] of want) {
    const old = have.get(key);
    if (old?.hasAttribute("data-live") && child.hasAttribute("data-live")) {
      isComplete = update(old, child, options) && isComplete;
    } else if (old && served.get(old) !== served.get(child) && (isInUse(old) || (isAiming && showsAnotherOutput(old, child)))) {
      isComplete = false;
    } else if (!old || served.get(old) !== served.get(child)) {
      if (options.isPoll && showsAnotherOutput(old, child)) unchoose(old ?? region);
      if (old) replace(old, child);
      else if (previous) previous.after(child);
      else region.prepend(child);
      options.onNew(child);
    }
    const placed = region.contains(child) ? child : old;
    const isOutOfOrder = previous && previous.compareDocumentPosition(placed) & Node.DOCUMENT_POSITION_PRECEDING;
    if (isOutOfOrder && region.dataset.live !== "grows") previous.after(placed);
    previous = placed;
  }
  return isComplete;
}

export function morph(page, options) {
  remember(page);
  const regions = [...page.querySelectorAll("[data-live]:not([data-live] *)")];
  const results = regions.map((fresh) => {
    const region = document.getElementById(fresh.id);
    return !region || update(region, fresh, options);
  });
  return results.every(Boolean);
}
