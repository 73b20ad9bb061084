// Keeps a form that has a textarea[data-draft] as it was filled in, until the server has accepted it.

const KEPT_MS = 7 * 24 * 3600 * 1000;
const KEPT_FIELDS = "textarea, select, input:not([type=hidden], [type=password], [type=file])";
const prefix = `draft:${document.body.dataset.user}:`;

function keyOf(form) {
  const text = form.querySelector("textarea[data-draft]");
  return text && prefix + (text.dataset.draft || `${location.pathname}${location.search}:${text.name}`);
}

function fieldsOf(form) {
  return [...form.querySelectorAll(KEPT_FIELDS)];
}

function isTick(field) {
  return field.type === "checkbox" || field.type === "radio";
}

function nameOf(field) {
  return isTick(field) ? `${field.name}=${field.value}` : field.name;
}

function servedText(form) {
  return [...form.querySelectorAll("textarea")].map((field) => field.defaultValue).join("");
}

// Storage can be full or blocked, and the page must work without it.
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function read(key) {
  return attempt(() => JSON.parse(localStorage.getItem(key)));
}

function offerToDiscard(form) {
  const notice = Object.assign(document.createElement("p"), { className: "notice warn" });
  const button = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: "Discard the draft" });
  notice.append("This is your unsaved draft. The saved text has changed since you began it. ", button);
  button.addEventListener("click", () => {
    forgetDraft(form);
    form.reset();
    notice.remove();
  });
  form.prepend(notice);
}

function restore(form, draft) {
  for (const field of fieldsOf(form)) {
    const value = draft.values[nameOf(field)];
    const isGone = field.options && ![...field.options].some((option) => option.value === value);
    if (value !== undefined && !isGone) field[isTick(field) ? "checked" : "value"] = value;
  }
  const isAsServed = [...form.querySelectorAll("textarea")].every((field) => field.value === field.defaultValue);
  if (draft.served && draft.served !== servedText(form) && !isAsServed) offerToDiscard(form);
  if (!draft.isClosed && form.matches("[data-panel]")) form.hidden = false;
  form.closest("details")?.setAttribute("open", "");
}

export function forgetDraft(form) {
  attempt(() => localStorage.removeItem(keyOf(form)));
}

export function restoreDrafts(root) {
  for (const form of [root, ...root.querySelectorAll("form")].filter((element) => element.matches("form"))) {
    const draft = keyOf(form) && read(keyOf(form));
    if (draft) restore(form, draft);
  }
}

export function saveDraft(form, isClosed = false) {
  if (!keyOf(form)) return;
  const fields = fieldsOf(form);
  const isTypedIn = fields.some((field) => !isTick(field) && !field.options && field.value !== field.defaultValue);
  const values = Object.fromEntries(fields.map((field) => [nameOf(field), isTick(field) ? field.checked : field.value]));
  const draft = { values, served: servedText(form), at: Date.now(), isClosed };
  if (isTypedIn) attempt(() => localStorage.setItem(keyOf(form), JSON.stringify(draft)));
  else forgetDraft(form);
}

function forgetAcceptedAndOld() {
  // A form that was accepted redirects; one that was refused comes straight back.
  const wasAccepted = document.body.dataset.user && performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  const sent = sessionStorage.getItem("sent");
  sessionStorage.removeItem("sent");
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith("draft:"))) {
    if ((wasAccepted && key === sent) || Date.now() - read(key)?.at > KEPT_MS) localStorage.removeItem(key);
  }
}

export function startDrafts() {
  attempt(forgetAcceptedAndOld);
  document.addEventListener("input", ({ target }) => target.form && saveDraft(target.form));
  addEventListener("submit", (event) => event.defaultPrevented || attempt(() => sessionStorage.setItem("sent", keyOf(event.target))));
}
