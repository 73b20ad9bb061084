// Applies the chosen theme before the page is drawn, so that the other one never flashes.
document.documentElement.classList.add("scripted");
try {
  document.documentElement.dataset.theme = localStorage.theme ?? "system";
} catch {
  // Storage is blocked; the system's theme applies.
}
