// Keeps what is typed into a textarea[data-draft] until the server has accepted it.

const KEPT_MS = 7 * 24 * 3600 * 1000;
const prefix = `draft:${document.body.dataset.user}:`;

function keyOf(field) {
  return prefix + (field.dataset.draft || `${location.pathname}:${field.name}`);
}

function fieldsIn(root) {
  return [...root.querySelectorAll("textarea[data-draft]")];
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

export function forgetDrafts(form) {
  for (const field of fieldsIn(form)) attempt(() => localStorage.removeItem(keyOf(field)));
}

export function restoreDrafts(root) {
  for (const field of fieldsIn(root)) {
    const draft = read(keyOf(field));
    if (!draft || draft.text === field.value) continue;
    field.value = draft.text;
    const panel = field.closest("[data-panel]");
    if (panel && !draft.isClosed) panel.hidden = false;
    field.closest("details")?.setAttribute("open", "");
  }
}

export function saveDrafts(root, isClosed = false) {
  for (const field of fieldsIn(root)) {
    const draft = JSON.stringify({ text: field.value, at: Date.now(), isClosed });
    const isEmpty = field.value === field.defaultValue;
    attempt(() => (isEmpty ? localStorage.removeItem(keyOf(field)) : localStorage.setItem(keyOf(field), draft)));
  }
}

function forgetAcceptedAndOld() {
  // A form that was accepted redirects; one that was refused comes straight back.
  const wasAccepted = document.body.dataset.user && performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  const sent = JSON.parse(sessionStorage.getItem("sent") ?? "[]");
  sessionStorage.removeItem("sent");
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith("draft:"))) {
    if ((wasAccepted && sent.includes(key)) || Date.now() - read(key)?.at > KEPT_MS) localStorage.removeItem(key);
  }
}

export function startDrafts() {
  attempt(forgetAcceptedAndOld);
  document.addEventListener("input", ({ target }) => target.form && saveDrafts(target.form));
  addEventListener("submit", (event) => {
    if (!event.defaultPrevented) attempt(() => sessionStorage.setItem("sent", JSON.stringify(fieldsIn(event.target).map(keyOf))));
  });
}
