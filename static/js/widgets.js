// Small things that work better with a script: panels, copying, times, toasts, the theme and presets.

import { saveDraft } from "./drafts.js";

const THEMES = ["system", "light", "dark"];
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];
const TOAST_MS = 4000;
const RESUBMIT_MS = 3000;
const COPY_BUTTON = `<button type="button" class="small" data-copy>Copy</button>`;

export function toast(text, isError = false) {
  const message = Object.assign(document.createElement("p"), { className: isError ? "toast error" : "toast", textContent: text });
  document.getElementById("toasts").replaceChildren(message);
  if (!isError) setTimeout(() => message.remove(), TOAST_MS);
}

// Posts fields without touching the page. Gives the answer's text, or says what went wrong and gives undefined.
export async function post(url, fields) {
  const body = new URLSearchParams({ ...fields, csrfmiddlewaretoken: document.querySelector("[name=csrfmiddlewaretoken]").value });
  const answer = await fetch(url, { method: "POST", body, headers: { "HX-Request": "true" } }).catch(() => {});
  if (answer?.ok) return answer.text();
  if (answer?.status === 401) document.getElementById("logged-out").hidden = false;
  const isPlain = answer?.headers.get("Content-Type")?.startsWith("text/plain");
  toast(isPlain ? await answer.text() : "That did not work. What you typed is kept; try again.", true);
  return undefined;
}

export function openPanel(panel) {
  for (const other of panel.parentElement.querySelectorAll("[data-panel]:not([hidden])")) closePanel(other);
  panel.hidden = false;
  panel.querySelector("textarea, select").focus();
  // The panel sticks to the window's foot, where it may cover all of the output that it is about.
  const verdict = panel.closest(".review-output .verdict");
  const output = verdict && document.querySelector(".review:not(.with-diff) .review-output .box:has(.output)");
  if (!output) return;
  const room = verdict.getBoundingClientRect().top - output.getBoundingClientRect().top;
  if (room < Math.min(output.offsetHeight, innerHeight / 3)) output.scrollIntoView();
}

export function closePanel(panel) {
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = true;
  saveDraft(panel, true);
  if (hadFocus) document.querySelector(`[data-opens="${panel.id}"]`)?.focus();
}

function discard(event, panel) {
  panel.reset();
  // After a refusal the panel starts with the edit in it, so the link loads the page afresh.
  if (panel.closest("[data-posted]")) return;
  event.preventDefault();
  closePanel(panel);
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy) ?? button.parentElement.querySelector("code");
  const text = (source.content ?? source).textContent;
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Browsers offer the clipboard API only over HTTPS and on localhost.
    document.addEventListener("copy", (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault()), { once: true });
    document.execCommand("copy");
  }
  toast("Copied.");
}

function showTime(time) {
  const moment = new Date(time.dateTime);
  const seconds = (Date.now() - moment) / 1000;
  const [unit, size] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? ["s", 1];
  const span = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  const words = seconds < -1 ? `in ${span}` : unit === "s" ? "just now" : `${span} ago`;
  if (time.textContent !== words) time.textContent = words;
  time.title = moment.toLocaleString();
}

function showTheme() {
  const button = document.querySelector("[data-theme-switch]");
  if (button) button.textContent = `Theme: ${document.documentElement.dataset.theme ?? "system"}`;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = THEMES[(THEMES.indexOf(dataset.theme) + 1) % THEMES.length];
  showTheme();
  localStorage.theme = dataset.theme;
}

function showPreset(select) {
  const { address, keyless } = select.form.querySelector(`[data-preset="${select.value}"]`).dataset;
  const { base_url, api_key } = select.form.elements;
  base_url.placeholder = address;
  api_key.placeholder = keyless === undefined ? "" : "usually not needed";
}

function click(event) {
  const control = event.target.closest("[data-opens], [data-discards], [data-copy], [data-dialog], [data-theme-switch], .toast");
  if (!event.target.closest(".menu")) document.querySelector(".menu[open]")?.removeAttribute("open");
  if (!control) return;
  const { opens, dialog } = control.dataset;
  const panel = opens && document.getElementById(opens);
  if (panel) {
    event.preventDefault();
    if (panel.hidden || !event.detail) openPanel(panel);
    else closePanel(panel);
  } else if (dialog) document.getElementById(dialog).showModal();
  else if (control.matches("[data-discards]")) discard(event, control.closest("[data-panel]"));
  else if (control.matches("[data-copy]")) copy(control);
  else if (control.matches("[data-theme-switch]")) switchTheme();
  else if (control.matches(".toast")) control.remove();
}

// Keeps a double click from sending a form twice.
function submitOnce(event) {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (performance.now() - form.dataset.sentAt < RESUBMIT_MS) event.preventDefault();
  else form.dataset.sentAt = performance.now();
}

// Refuses files that are too large. The server does too, but only after they have been sent.
function checkSize(input) {
  const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  const most = Number(input.dataset.mostBytes);
  input.setCustomValidity(bytes > most ? `These files have ${bytes.toLocaleString()} bytes; the limit is ${most.toLocaleString()}.` : "");
  input.reportValidity();
}

// Scrolls the current tab into view: on a phone, a row of tabs is wider than the screen.
function scrollToTab(tab) {
  const [own, row] = [tab, tab.parentElement].map((each) => each.getBoundingClientRect());
  if (own.right > row.right) tab.parentElement.scrollLeft += own.left - row.left - (row.width - own.width) / 2;
}

// A refused form comes back scrolled to its top, which may be far from what is wrong.
export function showRefusal() {
  document.querySelector("main :is(.error, .bad)[role=alert]:not([hidden], #no-worker)")?.scrollIntoView({ block: "center" });
}

export function decorate(root) {
  root.querySelectorAll("time").forEach(showTime);
  root.querySelectorAll("select[name=preset]").forEach(showPreset);
  for (const field of root.querySelectorAll("[data-own-zone]")) field.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const block of root.querySelectorAll(".prose pre:not(:has(button))")) block.insertAdjacentHTML("beforeend", COPY_BUTTON);
}

export function startWidgets() {
  document.addEventListener("click", click);
  document.addEventListener("submit", submitOnce);
  document.addEventListener("change", ({ target }) => target.matches("select[name=preset]") && showPreset(target));
  document.addEventListener("change", ({ target }) => target.matches("[data-fills]") && (target.form.elements[target.dataset.fills].value = target.value));
  document.addEventListener("change", ({ target }) => target.matches("[data-most-bytes]") && checkSize(target));
  for (const message of document.querySelectorAll(".toast:not(.error)")) setTimeout(() => message.remove(), TOAST_MS);
  setInterval(() => document.querySelectorAll("time").forEach(showTime), 5000);
  document.querySelector("[data-panel]:not([hidden]) :is(textarea, select)")?.focus();
  for (const tab of document.querySelectorAll(":is(.top nav, .tabs) > [aria-current]")) scrollToTab(tab);
  showTheme();
  showRefusal();
}
