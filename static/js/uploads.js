// Sends a form that holds a file or a key without leaving the page, and moves them into the form that comes back.
// No server can put a chosen file back into a form, and ours sends no key back.

import { noteSent } from "./drafts.js";
import { remember } from "./morph.js";
import { toast } from "./widgets.js";

const KEPT = "[type=file], [data-kept]";
// By name. A field stays here while a page lacks it, as when a schedule's kind is changed and changed back.
const kept = new Map();

function showPage(html, address, prepare) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const main = page.querySelector("main");
  document.querySelector("main").replaceWith(main);
  document.title = page.title;
  history.replaceState(null, "", address);
  for (const field of main.querySelectorAll(KEPT)) {
    const old = kept.get(field.name);
    if (old) Object.assign(field, old.files ? { files: old.files } : { value: old.value });
  }
  remember(main);
  prepare(main);
  htmx.process(main);
  main.querySelector("[role=alert]:not([hidden])")?.scrollIntoView({ block: "center" });
}

function release(form) {
  form.ariaBusy = null;
  delete form.dataset.sentAt;
}

async function send(form, submitter, prepare) {
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const response = await fetch(address, { method: "POST", body: new FormData(form, submitter), headers: { "X-Keeps-Page": "1" } });
  const [target, text] = [response.headers.get("X-Location"), await response.text()];
  if (target) {
    form.reset();
    location.assign(target);
    return;
  }
  release(form);
  if (response.headers.get("Content-Type")?.startsWith("text/plain")) toast(text, true);
  else if (response.status === 401) document.getElementById("logged-out").hidden = false;
  else if ([200, 422].includes(response.status)) showPage(text, response.url, prepare);
  else throw new Error(response.statusText);
}

export function startUploads(prepare) {
  addEventListener("submit", (event) => {
    const form = event.target;
    const fields = [...form.querySelectorAll(KEPT)];
    if (event.defaultPrevented) return;
    for (const field of fields) kept.set(field.name, field);
    const holdsAny = fields.some((field) => field.value) || (form.enctype === "multipart/form-data" && [...kept.values()].some((field) => field.value));
    if (!holdsAny) return;
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    noteSent(form);
    send(form, event.submitter, prepare).catch(() => {
      release(form);
      toast("That did not work. What you typed and chose is kept; try again.", true);
    });
  });
}
