import { decorate, startWidgets } from "./widgets.js";
import { startComments } from "./comments.js";
import { startDiff } from "./diff.js";
import { restoreDrafts, startDrafts } from "./drafts.js";
import { startGuards } from "./guards.js";
import { startKeys } from "./keys.js";
import { startLive } from "./live.js";
import { labelNoteKeys, startNotes } from "./notes.js";
import { startLines } from "./lines.js";
import { startPassages } from "./passages.js";
import { startReservation } from "./reservation.js";
import { startSelection } from "./selection.js";
import { startTab } from "./tab.js";
import { startUploads } from "./uploads.js";

function prepare(root) {
  restoreDrafts(root);
  decorate(root);
  labelNoteKeys(root);
}

startLive(prepare);
startGuards();
startComments();
startDiff();
startLines();
startPassages();
startUploads();
startDrafts();
startKeys();
startWidgets();
startNotes();
startReservation();
startTab();
prepare(document.body);
startSelection();
