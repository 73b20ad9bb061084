// A live page polls its own address with a cursor, and forms with hx-post act without leaving it.
// Either way the answer is a whole page, of which only the live regions are used.

import { holdBack, changeAndHoldBackMoved } from "./guards.js";
import { isTyping, morph, remember } from "./morph.js";
import { showStatusOf } from "./tab.js";
import { keepsPage } from "./uploads.js";
import { toast } from "./widgets.js";

const poller = document.getElementById("poller");
// After so many seconds without news or a touch, a page asks only every other second.
const RESTS_AFTER = 30;
let quietSeconds = 0;

function skipsThisPoll() {
  quietSeconds += 1;
  return quietSeconds > RESTS_AFTER && quietSeconds % 2 === 1;
}

function showConnectionNotice(id) {
  for (const name of ["offline", "logged-out"]) document.getElementById(name).hidden = name !== id;
}

function updatePage(html, isPoll, prepare) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const fresh = page.getElementById("poller");
  const wasAtEnd = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 8;
  const onNew = (element) => {
    prepare(element);
    htmx.process(element);
  };
  showStatusOf(page);
  const isComplete = morph(page, { isPoll, onNew });
  if (poller && fresh) {
    // An out-of-date cursor makes the next poll bring what had to be left out.
    poller.dataset.cursor = isComplete ? fresh.dataset.cursor : "stale";
    if (isPoll || !document.querySelector(".review")) poller.dataset.place = fresh.dataset.place;
  }
  for (const message of page.querySelectorAll(".toast")) toast(message.textContent, message.matches(".error"));
  if (wasAtEnd && document.querySelector('[data-live="grows"]')) scrollTo(0, document.documentElement.scrollHeight);
  if (!isTyping(document.activeElement)) document.querySelector("[data-follow]")?.click();
}

function finishForm(form) {
  form.reset();
  if (form.contains(document.activeElement) && isTyping(document.activeElement)) document.activeElement.blur();
  for (const panel of form.closest(".verdict, .last")?.querySelectorAll("[data-panel]") ?? (form.matches("[data-panel]") ? [form] : [])) panel.hidden = true;
}

function accept(source, html, prepare) {
  const item = source.closest("[data-item].chosen");
  const neighbour = item?.nextElementSibling ?? item?.previousElementSibling;
  quietSeconds = 0;
  if (source !== poller) finishForm(source);
  updatePage(html, source === poller, prepare);
  if (source.hasAttribute("data-to-top")) scrollTo(0, 0);
  const next = item && (document.getElementById(item.id) ?? document.getElementById(neighbour?.id));
  if (!next) return;
  document.dispatchEvent(new CustomEvent("choose", { detail: next }));
  holdBack(next);
}

function receive({ detail }, prepare) {
  const { xhr, requestConfig } = detail;
  const source = requestConfig.elt;
  showConnectionNotice(xhr.status === 401 ? "logged-out" : xhr.status >= 500 && source === poller ? "offline" : null);
  // Anything else asks for a partial, which HTMX swaps in by itself.
  if (source !== poller && !source.matches("form")) return;
  detail.isError = false;
  // A form that holds a file or a key is answered with the page to show, even if it is refused.
  detail.shouldSwap = keepsPage(detail) && [200, 422].includes(xhr.status);
  if (detail.shouldSwap) return;
  if (xhr.status === 200) {
    changeAndHoldBackMoved(() => accept(source, xhr.responseText, prepare));
  } else if (source === poller) {
    if (xhr.status === 403 || xhr.status === 404) location.reload();
  } else if (xhr.status !== 401) {
    const isPlain = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
    toast(isPlain ? xhr.responseText : "That did not work. What you typed is kept; try again.", true);
  }
}

export function startLive(prepare) {
  remember(document);
  for (const name of ["keydown", "pointerdown", "visibilitychange"]) document.addEventListener(name, () => (quietSeconds = 0));
  document.addEventListener("htmx:configRequest", (event) => {
    if (event.detail.elt !== poller) return;
    // A poll that overtook a form would remove the chosen item before its neighbour could be chosen.
    if (document.hidden || document.querySelector("form.htmx-request") || skipsThisPoll()) event.preventDefault();
    event.detail.headers["X-Live-Cursor"] = poller.dataset.cursor;
    event.detail.headers["X-Live-Place"] = poller.dataset.place;
  });
  // A poll that began before a form was sent would bring back what the form has just changed.
  document.addEventListener("htmx:beforeSend", ({ detail }) => poller && detail.elt !== poller && htmx.trigger(poller, "htmx:abort"));
  document.addEventListener("htmx:beforeSwap", (event) => receive(event, prepare));
  document.addEventListener("htmx:afterSwap", ({ target }) => prepare(target));
  for (const name of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(name, ({ detail }) => !keepsPage(detail) && showConnectionNotice("offline"));
  }
}
