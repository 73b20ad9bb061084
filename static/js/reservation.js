// Keeps the open output reserved while the page is in use, and gives it back when the page is left.

const RENEW_MS = 60_000;
const SIGNS_OF_USE = ["keydown", "pointerdown", "pointermove", "scroll"];

export function startReservation() {
  const form = document.getElementById("reservation");
  if (!form) return;
  let renewedAt = Date.now();
  let isKept = false;

  function send(flag) {
    const body = new URLSearchParams(new FormData(form));
    if (flag) body.set(flag, "");
    // If it is lost, the reservation runs out, which is all that is needed.
    fetch(form.action, { method: "POST", body, keepalive: true, redirect: "manual" }).catch(() => {});
  }

  function renew() {
    if (Date.now() - renewedAt < RENEW_MS) return;
    renewedAt = Date.now();
    send();
  }

  for (const name of SIGNS_OF_USE) addEventListener(name, renew, { passive: true, capture: true });
  // Reading its transcript or one of its lessons is still reviewing it, and a form settles the matter itself.
  addEventListener("click", (event) => {
    const control = event.target.closest(":is(.review-output, .review-context) :is(a, button)");
    isKept = Boolean(control) && !event.defaultPrevented && !control.matches("[type=button], [type=reset]") && !event.ctrlKey && !event.metaKey;
  });
  addEventListener("submit", (event) => (isKept = !event.defaultPrevented));
  addEventListener("pagehide", () => isKept || send("leave"));
}
