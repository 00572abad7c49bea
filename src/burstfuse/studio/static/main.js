// The page as a whole. The server holds every choice; this asks for them and shows them.

import { Gone, call, coalesced } from "./api.js";
import { $, ask, baseName, counted, setText, toast } from "./dom.js";
import { bindKeys } from "./keys.js";
import { buildOutput, merge, showOutput, showProgress, showResult } from "./merging.js";
import { pickFolder } from "./picker.js";
import { buildSettings, showValues } from "./settings.js";
import { forgetThumbnails } from "./thumbnails.js";
import { Tiles } from "./tiles.js";
import * as viewer from "./viewer.js";

const BUSY_POLL_MS = 300,
  IDLE_POLL_MS = 2000;
const MOST_UNSORTED = 16; // frames that are previewed before it is known whether they are one burst
const PAN = 0.2; // of the view, for one key press
const LABELS = {
  waiting: "Waiting",
  merging: "Merging",
  merged: "✓ Merged",
  skipped: "✓ Merged",
  failed: "Failed",
};

let state = { bursts: [], problems: [] };
let picked = sessionStorage.picked; // a frame, and with it its burst
let detail; // of that burst
const unconfirmed = new Map(); // changes that the page shows and the server may not yet, by their request's name
let pollTimer;

const bursts = new Tiles($("bursts"), pick);
const frames = new Tiles($("frames"), frame => (pick(frame), viewer.setMode("frames")));
const placeOf = frame => state.bursts.findIndex(burst => burst.frames.includes(frame));
const selectBurst = () => bursts.select(state.bursts[placeOf(picked)]?.frames[0]);
const pickedFrame = () => detail?.frames.find(frame => frame.name === picked);

function pick(frame) {
  picked = sessionStorage.picked = frame;
  selectBurst();
  showBurst();
  refresh();
}

function complain(error) {
  if (error instanceof Gone)
    welcome(error.message, "Your choices are saved. Start it again, and open the address that it prints.");
  else toast(error.message, true);
}

async function act(name, body) {
  await call(name, body).catch(complain);
  await refresh();
}

/** Sends the latest changes, and then shows what the server holds. */
const refresh = coalesced(async () => {
  clearTimeout(pollTimer);
  try {
    const sent = [...unconfirmed];
    for (const [name, body] of sent) await call(name, body).catch(complain);
    showState(await call("state", { known: state.checksum }));
    if (placeOf(picked) < 0) picked = state.bursts[0]?.frames[0];
    selectBurst();
    detail = picked && (await call("burst", { frame: picked }));
    for (const [name, body] of sent) if (unconfirmed.get(name) === body) unconfirmed.delete(name);
    if (state.folder && !unconfirmed.has("output")) showOutput(state.output);
    showBurst();
  } catch (error) {
    complain(error);
  }
  const busy = state.folder && (state.reading.stage !== "done" || state.merging.busy);
  pollTimer = setTimeout(refresh, busy ? BUSY_POLL_MS : IDLE_POLL_MS);
});

function welcome(title, text, offersFolder = false) {
  document.body.classList.add("empty");
  setText($("welcome-title"), title);
  setText($("welcome-text"), text);
  $("welcome-open").hidden = !offersFolder;
}

function forgetFolder() {
  state = { bursts: [], problems: [] };
  for (const tiles of [bursts, frames]) tiles.show([]);
  forgetThumbnails();
  viewer.show(null);
}

function showState(next) {
  if (state.folder && next.folder !== state.folder) forgetFolder();
  state = { ...state, ...next };
  if (!state.folder)
    return welcome(
      "Many noisy frames, one clean picture",
      "Open a folder of raws, or a whole memory card. Its bursts are found for you, and your files are never changed.",
      true,
    );
  const { stage, done, total } = state.reading,
    count = state.bursts.length;
  if (next.bursts) {
    bursts.show(
      next.bursts.map(({ frames, status }) => ({
        frame: frames[0],
        count: String(frames.length),
        label: LABELS[status],
        style: status,
      })),
    );
  }
  Object.assign($("open"), { textContent: baseName(state.folder), title: `${state.folder}\nOpen another folder (O)` });
  const reading = {
    search: "Searching…",
    read: `Reading ${done} of ${total}`,
    compare: `Finding bursts: ${done} of ${total} raws`,
  };
  setText($("reading"), reading[stage] ?? `${counted(count, "burst")} · ${counted(total, "raw")}`);
  $("reading").classList.toggle("spinning", stage !== "done");
  Object.assign($("problems"), {
    hidden: !count || !state.problems.length,
    textContent: `${state.problems.length} not read`,
  });
  Object.assign($("merge-all"), {
    disabled: stage !== "done",
    textContent: `Merge all ${stage === "done" ? count : ""}`,
  });
  showProgress(state.merging);
  if (count) document.body.classList.remove("empty");
  else if (stage === "done") welcome("No bursts here", state.problems[0] ?? "", true);
  else welcome("Reading the folder…", state.folder);
}

function showBurst() {
  const frame = pickedFrame();
  if (!frame) return;
  const burst = detail.frames[0].name,
    used = detail.frames.filter(({ used }) => used).map(({ name }) => name);
  const unsorted = detail.status === "sorting";
  if (!unconfirmed.has("values")) showValues(detail.values);
  setText($("command"), detail.command);
  showResult(detail, placeOf(burst));
  $("merge").disabled = ["sorting", "waiting", "merging"].includes(detail.status);
  viewer.show({
    burst,
    used,
    picked,
    reference: detail.frames.find(({ reference }) => reference)?.name,
    version: detail.command,
    waiting: unsorted && used.length > MOST_UNSORTED ? `Finding the bursts among ${used.length} frames…` : "",
  });
  showFrames();
}

function showFrames() {
  const frame = pickedFrame(),
    facts = viewer.facts();
  if (!frame) return;
  frames.show(
    detail.frames.map(({ name, used, reference }) => ({
      frame: name,
      label: name === viewer.leader() ? (reference ? "★ Chosen" : "★ Auto") : "",
      style: name === viewer.leader() ? "reference" : used ? "" : "out",
    })),
  );
  frames.select(picked);
  setText($("about"), [facts?.size.join(" × "), frame.about].filter(Boolean).join(" · "));
  setText($("notes"), facts?.notes.join(" ").replaceAll(`${state.folder}/`, "") ?? "");
  setText($("lead"), frame.reference ? "Auto reference" : "Make reference");
  setText($("leave"), frame.used ? "Leave out" : "Use again");
  $("lead").disabled = $("leave").disabled = detail.frames.length < 2;
  $("split").disabled = frame === detail.frames[0];
  $("join").disabled = placeOf(picked) === 0;
}

function change(name, body) {
  unconfirmed.set(name, body);
  refresh();
}

const setValues = values => change("values", { frame: detail.frames[0].name, values });

/** For what depends on the settings: it waits until the server has them all. */
const whenSettled = action => () => refresh().then(action).catch(complain).then(refresh);

function cropInView() {
  const crop = viewer.cropInView();
  viewer.zoomTo(null);
  return crop;
}

const mark = (what, on, frame = picked) => act("mark", { frame, what, on });
const press = id => () => $(id).click();
const offer = await call("offer");

buildSettings(offer.controls, setValues, cropInView);
buildOutput(offer, output => change("output", output));
$("cancel").onclick = () => act("cancel");
viewer.start(showFrames);
$("open").onclick = $("welcome-open").onclick = () => pickFolder(() => (forgetFolder(), refresh()));
$("problems").onclick = () => ask("Not read", state.problems);
$("lead").onclick = () => mark("reference", !pickedFrame()?.reference);
$("leave").onclick = () => mark("used", pickedFrame()?.used === false);
$("split").onclick = () => mark("start", true);
$("join").onclick = () => mark("start", false, state.bursts[placeOf(picked)]?.frames[0]);
$("reset").onclick = () => setValues({});
$("for-all").onclick = whenSettled(async () => {
  await call("values", { frame: picked, values: detail.values, for_all: true });
  toast("Every burst now has these settings.");
});
$("merge").onclick = whenSettled(() => merge(picked));
$("merge-all").onclick = whenSettled(() => merge());
bindKeys([
  ["↑ ↓", "Previous and next burst", { ArrowUp: () => bursts.step(-1), ArrowDown: () => bursts.step(1) }],
  ["← →", "Compare frames", { ArrowLeft: () => frames.step(-1), ArrowRight: () => frames.step(1) }],
  [
    "1 2 3 4",
    "Before, split, after, frames",
    Object.fromEntries([...$("modes").children].map((button, n) => [n + 1, () => button.click()])),
  ],
  ["Z", "Fit, or 100%", { z: () => viewer.toggleZoom() }],
  [
    "+ −",
    "Zoom",
    {
      "+": () => viewer.zoomBy(Math.SQRT2),
      "=": () => viewer.zoomBy(Math.SQRT2),
      "-": () => viewer.zoomBy(Math.SQRT1_2),
    },
  ],
  [
    "Shift and arrows",
    "Pan",
    {
      "Shift ArrowLeft": () => viewer.pan(PAN, 0),
      "Shift ArrowRight": () => viewer.pan(-PAN, 0),
      "Shift ArrowUp": () => viewer.pan(0, PAN),
      "Shift ArrowDown": () => viewer.pan(0, -PAN),
    },
  ],
  ["R", "Make this frame the reference", { r: press("lead") }],
  ["X", "Leave this frame out", { x: press("leave") }],
  ["S, J", "Split here, or join the previous burst", { s: press("split"), j: press("join") }],
  ["M, Shift M", "Merge this burst, or all", { m: press("merge"), "Shift m": press("merge-all") }],
  ["F", "Only the picture", { f: () => document.body.classList.toggle("bare") }],
  ["O", "Open a folder", { o: press("open") }],
]);
refresh();
