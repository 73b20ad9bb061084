import { decorate, startWidgets } from "./widgets.js";
import { restoreDrafts, startDrafts } from "./drafts.js";
import { startKeys } from "./keys.js";
import { startLive } from "./live.js";

function prepare(root) {
  restoreDrafts(root);
  decorate(root);
}

startLive(prepare);
startDrafts();
startKeys();
startWidgets();
prepare(document.body);
