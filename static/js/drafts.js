// Keeps what was changed in a form that has a textarea[data-draft], until the server has accepted it.
// The other fields are left as served, since somebody else may have saved them meanwhile.

const KEPT_MS = 7 * 24 * 3600 * 1000;
const KEPT_FIELDS = "textarea:not([data-kept]), select, input:not([type=hidden], [type=password], [type=file])";
const UNSAVED_NOTICE = `<p class="notice warn">This form holds changes of yours that are not saved. <button type="reset" class="small">Discard them</button></p>`;
const prefix = `draft:${document.body.dataset.user}:`;

function keyOf(form) {
  const text = form.querySelector("textarea[data-draft]");
  return text && prefix + (text.dataset.draft || `${location.pathname}${location.search}:${text.name}`);
}

function fieldsOf(form) {
  return [...form.querySelectorAll(KEPT_FIELDS)];
}

function versionsOf(form) {
  return [...form.querySelectorAll("[data-version]")];
}

function isTick(field) {
  return field.type === "checkbox" || field.type === "radio";
}

function nameOf(field) {
  return isTick(field) ? `${field.name}=${field.value}` : field.name;
}

export function isChanged(field) {
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  return isTick(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

// Whether this page answers the form's POST, and so shows what was sent as if it were the saved value.
function showsWhatWasSent(form) {
  return form.closest("main[data-posted]") !== null && keyOf(form) === tryStorage(() => sessionStorage.getItem("sent"));
}

// Runs an action on storage and ignores its failure: storage can be full or blocked.
export function tryStorage(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function read(key) {
  return tryStorage(() => JSON.parse(localStorage.getItem(key)));
}

function offerToDiscard(form) {
  const served = versionsOf(form).map((field) => field.value);
  form.insertAdjacentHTML("afterbegin", UNSAVED_NOTICE);
  const notice = form.firstElementChild;
  const discard = () => {
    versionsOf(form).forEach((field, index) => (field.value = served[index]));
    notice.remove();
  };
  form.addEventListener("reset", discard, { once: true });
}

function restore(form, draft) {
  for (const field of fieldsOf(form)) {
    const value = draft.changes[nameOf(field)];
    const isGone = field.options && ![...field.options].some((option) => option.value === value);
    if (value !== undefined && !isGone) field[isTick(field) ? "checked" : "value"] = value;
  }
  if (!fieldsOf(form).some(isChanged)) return;
  if (versionsOf(form).length) offerToDiscard(form);
  // With the version that the draft began from, the server can say what has changed since.
  versionsOf(form).forEach((field, index) => (field.value = draft.versions[index] ?? field.value));
  if (!draft.isClosed && form.matches("[data-panel]")) form.hidden = false;
  form.closest("details")?.setAttribute("open", "");
}

export function forgetDraft(form) {
  tryStorage(() => localStorage.removeItem(keyOf(form)));
}

export function hasDraft(form) {
  return Boolean(read(keyOf(form))) || fieldsOf(form).some(isChanged);
}

export function restoreDrafts(root) {
  for (const form of [root, ...root.querySelectorAll("form")].filter((element) => element.matches("form"))) {
    const draft = keyOf(form) && read(keyOf(form));
    if (draft && showsWhatWasSent(form)) saveDraft(form);
    else if (draft?.changes) restore(form, draft);
  }
}

export function saveDraft(form, isClosed = false) {
  if (!keyOf(form)) return;
  const sent = (showsWhatWasSent(form) && read(keyOf(form))?.changes) || {};
  const fields = fieldsOf(form).filter((field) => isChanged(field) || nameOf(field) in sent);
  const changes = Object.fromEntries(fields.map((field) => [nameOf(field), isTick(field) ? field.checked : field.value]));
  const draft = { changes, versions: versionsOf(form).map((field) => field.value), at: Date.now(), isClosed };
  if (fields.some((field) => !isTick(field) && !field.options)) tryStorage(() => localStorage.setItem(keyOf(form), JSON.stringify(draft)));
  else forgetDraft(form);
}

function forgetAcceptedAndOld() {
  // A form that was accepted redirects. One that was refused comes straight back, or redirects with an error.
  const wasRedirected = performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  const wasAccepted = document.body.dataset.user && wasRedirected && !document.querySelector(".toast.error");
  const sent = sessionStorage.getItem("sent");
  if (!document.querySelector("main[data-posted]")) sessionStorage.removeItem("sent");
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith("draft:"))) {
    if ((wasAccepted && key === sent) || Date.now() - read(key)?.at > KEPT_MS) localStorage.removeItem(key);
  }
}

export function noteSent(form) {
  tryStorage(() => sessionStorage.setItem("sent", keyOf(form)));
}

export function startDrafts() {
  tryStorage(forgetAcceptedAndOld);
  document.addEventListener("input", ({ target }) => target.form && saveDraft(target.form));
  document.addEventListener("reset", ({ target }) => forgetDraft(target));
  // The server has said what somebody else changed, so sending the form again is meant to overwrite it.
  document.addEventListener("newer-version", ({ target, detail }) => {
    for (const field of versionsOf(target)) field.value = detail.version;
    saveDraft(target);
  });
  addEventListener("submit", (event) => event.defaultPrevented || noteSent(event.target));
}
