// The ticks in the review list: all at once, a range with Shift, and their count.

import { toast } from "./widgets.js";

export function startSelection() {
  const form = document.getElementById("batch");
  const all = form?.querySelector("[data-select-all]");
  if (!all) return;
  const boxes = [...form.querySelectorAll("[name=output_id]")];
  const usual = boxes.filter((box) => !box.hasAttribute("data-not-with-all"));
  const count = () => boxes.filter((box) => box.checked).length;
  const isAll = () => count() > 0 && usual.every((box) => box.checked);
  let last;

  function show() {
    document.getElementById("selected-count").textContent = `${count()} selected.`;
    all.firstElementChild.textContent = isAll() ? "Select none" : "Select all";
  }

  all.addEventListener("click", (event) => {
    event.preventDefault();
    const wanted = !isAll();
    for (const box of wanted ? usual : boxes) box.checked = wanted;
    form.elements.note.dispatchEvent(new Event("input", { bubbles: true }));
    show();
  });
  form.addEventListener("click", ({ target, shiftKey }) => {
    if (!boxes.includes(target)) return;
    const ends = [boxes.indexOf(target), boxes.indexOf(shiftKey && last ? last : target)];
    for (const box of boxes.slice(Math.min(...ends), Math.max(...ends) + 1)) box.checked = target.checked;
    last = target;
    show();
  });
  form.addEventListener("submit", (event) => {
    if (count() && event.submitter) return;
    event.preventDefault();
    toast(count() ? "Choose Approve or Reject." : "Select at least one output.");
  });
  // A browser puts ticks back after Back or a reload.
  addEventListener("pageshow", show);
  show();
}
