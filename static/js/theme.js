// Runs before the page is drawn, so that a chosen theme never flashes the other one.
document.documentElement.classList.add("scripted");
try {
  document.documentElement.dataset.theme = localStorage.theme ?? "system";
} catch {
  // Storage is blocked; the system's theme applies.
}
