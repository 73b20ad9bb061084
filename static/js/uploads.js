// Has HTMX send a form that holds a file or a key, and moves them into the form that comes back.
// No server can put a chosen file back into a form, and ours sends no key back. Without either, the browser sends it.

import { noteSent } from "./drafts.js";
import { remember } from "./morph.js";
import { showRefusal, toast } from "./widgets.js";

const KEPT = "[type=file], [data-kept]";
const SWAP_MAIN = { target: "#main", select: "#main", swap: "outerHTML settle:0ms" };
// By name. Unlike with hx-preserve, a field outlasts a page that lacks it, as when a schedule's kind is changed and changed back.
const kept = new Map();

export const keepsPage = (request) => request.target.id === "main";

function send(event) {
  const form = event.target;
  const fields = [...form.querySelectorAll(KEPT)];
  if (event.defaultPrevented) return;
  for (const field of fields) kept.set(field.name, field);
  if (!(form.enctype === "multipart/form-data" ? [...kept.values()] : fields).some((field) => field.value)) return;
  event.preventDefault();
  noteSent(form);
  htmx.ajax("post", form.getAttribute("action"), { source: form, ...SWAP_MAIN }).catch(() => toast("That did not work. What you typed and chose is kept; try again.", true));
}

function carryOver({ elt: main, xhr }) {
  history.replaceState(null, "", xhr.responseURL);
  for (const field of main.querySelectorAll(KEPT)) {
    const old = kept.get(field.name);
    if (old) Object.assign(field, old.files ? { files: old.files } : { value: old.value });
  }
  remember(main);
  showRefusal();
}

export function startUploads() {
  // On the body, so that these come before the document's listeners.
  const on = (name, act) => document.body.addEventListener(name, ({ detail }) => keepsPage(detail) && act(detail));
  addEventListener("submit", send);
  // Sending a large file, or testing a model, may take longer than other requests are given.
  on("htmx:configRequest", (request) => (request.timeout = 0));
  on("htmx:afterSwap", carryOver);
  // The reset forgets an accepted form's draft. Any other may be sent again at once.
  on("htmx:afterRequest", ({ elt, xhr }) => (xhr.getResponseHeader("HX-Redirect") ? elt.reset() : delete elt.dataset.sentAt));
}
