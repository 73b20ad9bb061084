// Writing comments in place. The server keeps the saved ones as drafts, and this browser what is still being typed.

import { reveal } from "./diff.js";
import { tryStorage } from "./drafts.js";
import { addToNote } from "./notes.js";
import { post, toast } from "./widgets.js";

const EDITOR = `<form class="comment" method="post" data-stays data-saves>
  <p class="hint"></p><blockquote hidden></blockquote>
  <textarea name="text" rows="3" aria-label="Comment" required></textarea>
  <div class="row">
    <button class="small primary">Save <kbd aria-hidden="true">Ctrl ↵</kbd></button>
    <button type="button" class="small quiet" data-cancels>Cancel</button>
    <label class="check"><input type="checkbox" name="teaches" checked> Remember this</label>
  </div>
</form>`;
// drafts.js forgets old keys that start so.
const PREFIX = `draft:${document.body.dataset.user}:comment:${location.pathname}:`;
// By editor, where its comment goes: `url`, the other `fields`, and `path` and `side` or the `id` of a draft.
const places = new WeakMap();

const parse = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content;
const keyOf = ({ url, fields }) => PREFIX + JSON.stringify([url, fields]);
const cardOf = (id) => document.querySelector(`[data-comment="${CSS.escape(id)}"]`);
const announce = () => document.dispatchEvent(new Event("comments-changed"));

export function editorsIn(root) {
  return [...root.querySelectorAll("form.comment")];
}

function keep(editor) {
  const [place, { text, teaches }] = [places.get(editor), editor.elements];
  const typed = JSON.stringify({ place, text: text.value, teaches: teaches.checked, at: Date.now() });
  tryStorage(() => (text.value.trim() ? localStorage.setItem(keyOf(place), typed) : localStorage.removeItem(keyOf(place))));
}

function forget(editor) {
  tryStorage(() => localStorage.removeItem(keyOf(places.get(editor))));
}

function linesOf({ fields: { first_line: first, last_line: last }, side }) {
  return first ? `${side === "old" ? "Old line" : "Line"}${first === last ? ` ${first}` : `s ${first}-${last}`}` : "";
}

function editorFor(place, editor = parse(EDITOR).firstElementChild) {
  places.set(editor, place);
  const [hint, quote] = editor.children;
  Object.assign(hint, { textContent: linesOf(place), hidden: !place.path });
  if (place.fields.quote) {
    Object.assign(quote, { textContent: place.fields.quote.slice(0, 400), hidden: false });
    editor.dataset.passage = place.fields.quote;
  }
  return editor;
}

// Opens an editor, which `put` puts on the page. One that is `moved` keeps its text.
export function openEditor(place, put, moved) {
  const open = editorsIn(document).find((each) => keyOf(places.get(each)) === keyOf(place));
  if (moved && !open) forget(moved);
  const editor = open ?? editorFor(place, moved);
  if (!open) put(editor);
  keep(editor);
  editor.elements.text.focus({ preventScroll: true });
  editor.scrollIntoView({ block: "nearest" });
  announce();
  return editor;
}

function replacing(card) {
  return (editor) => {
    card.hidden = true;
    card.after(editor);
  };
}

function edit(card) {
  const form = card.querySelector("form");
  const editor = openEditor({ url: form.getAttribute("action"), fields: {}, id: card.dataset.comment, ...placeInDiff(card) }, replacing(card));
  editor.firstElementChild.hidden = true;
  editor.elements.text.value = card.querySelector("[data-text]").dataset.text;
  editor.elements.teaches.checked = form.elements.teaches.checked;
}

// Enough to fetch a draft's line again after a reload.
function placeInDiff(card) {
  const number = card.closest(".line")?.querySelector(":scope > a:last-of-type");
  return { path: card.closest(".file")?.dataset.path, side: number?.className, line: number?.textContent };
}

function close(element) {
  const parent = element.parentElement;
  if (places.has(element)) {
    forget(element);
    cardOf(places.get(element).id ?? "")?.removeAttribute("hidden");
  }
  element.remove();
  parent.dispatchEvent(new Event("editor-closed", { bubbles: true }));
  announce();
}

function showDrafts(list) {
  const verdict = document.querySelector(`.verdict[data-output="${list.dataset.drafts}"]`);
  if (!verdict) return;
  verdict.querySelector("[data-drafts]").replaceWith(list);
  verdict.querySelector("[data-draft-count]").textContent = list.children.length || "";
  for (const note of verdict.querySelectorAll(":is([id^=revise], [id^=reject]) > [name=note]")) note.required = !list.children.length;
}

async function save(form, submitter) {
  if (form.ariaBusy) return;
  const [place, shown] = [places.get(form), form.closest(".comment")];
  const text = form.elements.text?.value ?? shown.querySelector("[data-text]").dataset.text;
  const fields = { ...place?.fields, text, ...(form.elements.teaches.checked && { teaches: "on" }), ...(submitter?.name && { [submitter.name]: "" }) };
  form.ariaBusy = "true";
  const html = await post(place?.url ?? form.getAttribute("action"), fields);
  form.ariaBusy = null;
  if (html === undefined) return place || form.reset();
  const answer = parse(html);
  const card = answer.querySelector(".comment");
  showDrafts(answer.querySelector("[data-drafts]"));
  if (card && !place) {
    // Only its tick was changed, and it may have been changed again meanwhile.
    const tick = form.elements.teaches;
    tick.defaultChecked = "teaches" in fields;
    return tick.checked === tick.defaultChecked || save(form);
  }
  if (card) {
    cardOf(card.dataset.comment)?.remove();
    card.classList.toggle("at-its-place", shown.parentElement.matches(".line"));
    shown.before(card);
  }
  close(shown);
}

// A list of outputs comes without their drafts, so they are fetched when they matter.
async function fetchDrafts(verdict) {
  const room = verdict?.querySelector(":scope > .comments");
  const answer = room && (await fetch(verdict.dataset.commentsUrl, { headers: { "HX-Request": "true" } }).catch(() => {}));
  if (!answer?.ok) return;
  const page = parse(await answer.text());
  room.append(...[...page.querySelectorAll(".comment")].filter((card) => !cardOf(card.dataset.comment)));
  showDrafts(page.querySelector("[data-drafts]"));
}

async function show({ shows, path, side, line }, href) {
  if (path) await reveal(path, side, Number(line));
  const card = cardOf(shows);
  if (!card) return location.assign(href);
  card.scrollIntoView({ block: "center" });
  card.querySelector("[data-edits]").focus({ preventScroll: true });
}

// Puts what was being typed back at its place. If a newer version has taken that away, it goes with what was left behind.
async function restore({ place, text, teaches }) {
  const verdict = [...document.querySelectorAll(".verdict[data-comments-url]")].find((each) => place.url.startsWith(each.dataset.commentsUrl));
  const isHere = place.id || document.getElementById("diff")?.dataset.url.startsWith(place.url.replace(/comments\/.*/, ""));
  const isSameSide = place.side !== "old" || place.id || place.url.includes("since=") === Boolean(document.querySelector("#diff[data-since]"));
  const line = place.path && isHere && isSameSide ? await reveal(place.path, place.side, Number(place.line ?? place.fields.last_line)) : undefined;
  const card = place.id && cardOf(place.id);
  const room = (!place.id && line) || (verdict && (document.getElementById("text-comments") ?? verdict.querySelector(".comments"))) || document.querySelector("#left-behind .comments");
  if (!card && !room) return;
  const editor = editorFor(place);
  if (room !== line && place.path) editor.firstElementChild.prepend(`${place.path} `);
  editor.elements.text.value = text;
  editor.elements.teaches.checked = teaches;
  if (card) replacing(card)(editor);
  else room.append(editor);
  announce();
}

// A verdict must not pass over a comment that is not saved, nor an approval over drafts.
function guardVerdict(event) {
  const form = event.target;
  const verdict = form.closest(".verdict[data-output]");
  if (!verdict || form.matches("[data-stays]")) return;
  const typed = editorsIn(verdict.closest(".review-output, [data-item], .box") ?? verdict).find((editor) => editor.elements.text.value.trim());
  const count = verdict.querySelector("[data-drafts]").children.length;
  const mustAsk = !typed && count && form.matches("[data-approves], [data-edit]") && !form.elements.despite_drafts;
  if (mustAsk && confirm(`Approve with ${count} unsent comment${count > 1 ? "s" : ""}? Only Revise has the worker act on comments.`)) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "despite_drafts", value: "on" }));
  } else if (typed || mustAsk) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  if (!typed) return;
  typed.closest("details")?.setAttribute("open", "");
  typed.elements.text.focus();
  toast("A comment is not saved. Save it, or cancel it.");
}

function click(event) {
  const control = event.target.closest("[data-cancels], [data-edits], [data-adds], [data-shows], [data-opens^=revise]");
  if (!control || event.ctrlKey || event.metaKey) return;
  if (control.dataset.opens) return fetchDrafts(control.closest(".verdict"));
  event.preventDefault();
  const card = control.closest(".comment");
  if (control.matches("[data-cancels]")) close(card);
  else if (control.matches("[data-edits]")) edit(card);
  else if (control.matches("[data-shows]")) show(control.dataset, control.href);
  else moveToNote(card);
}

function moveToNote(card) {
  const panel = document.querySelector(".verdict [data-panel]");
  if (!panel) return toast("This version is not in review.");
  const about = card.querySelector(".place code")?.textContent;
  addToNote(panel, `${about ? `${about}: ` : ""}${card.querySelector("[data-text]").dataset.text}`);
}

function press(event) {
  const editor = event.key === "Escape" && !event.isComposing && event.target.closest("form.comment");
  if (!editor) return;
  event.stopImmediatePropagation();
  if (editor.elements.text.value.trim()) editor.querySelector("[data-cancels]").focus();
  else close(editor);
}

export function startComments() {
  addEventListener("submit", guardVerdict, { capture: true });
  document.addEventListener("submit", (event) => {
    if (!event.target.matches("[data-saves]")) return;
    event.preventDefault();
    save(event.target, event.submitter);
  });
  document.addEventListener("click", click);
  document.addEventListener("keydown", press);
  document.addEventListener("input", ({ target: { form } }) => {
    if (places.has(form)) keep(form);
    else if (form?.matches("[data-saves]")) save(form);
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => detail.xhr.status === 422 && fetchDrafts(detail.elt.closest(".verdict")));
  const kept = tryStorage(() => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).map((key) => JSON.parse(localStorage[key])));
  addEventListener("DOMContentLoaded", () => kept?.forEach(restore));
}
