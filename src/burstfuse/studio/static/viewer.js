// The picture: drawing it, fetching what comes into view, and the mouse.

import { call, coalesced } from "./api.js";
import { $, baseName, clamp, onDrag, setText } from "./dom.js";
import { Layers, WHOLE } from "./layers.js";
import { thumbnail } from "./thumbnails.js";
import { Viewport } from "./viewport.js";

const REST_MS = 350; // without a change, before the whole picture is merged
const WHEEL_PER_DOUBLING = 400;
const GUTTER = 4; // between two frames

const canvas = $("canvas"),
  divider = $("divider"),
  viewport = new Viewport();
let subject = null; // see `show`
let after,
  alone = new Map(),
  cancel = new AbortController();
let mode = "split",
  split = 0.5,
  error = "",
  finished,
  restTimer,
  onChange,
  placeholder,
  led;

export const facts = () => after?.facts;
export const currentMode = () => mode;
export const leader = () => subject?.reference ?? (subject?.used.includes(led) ? led : undefined);

export function start(listener) {
  onChange = listener;
  new ResizeObserver(changed).observe(canvas);
}

/**
 * `next` has the `burst`'s first frame, the frames `used`, the chosen `reference`, the `picked` frame, and a `version`
 * that changes when the picture does. If it has words to be `waiting` with, nothing is fetched.
 */
export function show(next) {
  const isNew = next?.burst !== subject?.burst;
  if (isNew || String([next?.used, next?.reference]) !== String([subject?.used, subject?.reference])) {
    cancel.abort();
    cancel = new AbortController();
  }
  if (isNew) {
    [after, alone, viewport.chosen] = [next && new Layers({ frame: next.burst, alone: false }), new Map(), null];
    if (mode === "frames") mode = "split";
    placeholder?.remove();
    if (next) canvas.before((placeholder = thumbnail(next.burst)));
  }
  if (isNew || next?.version !== subject?.version) [error, finished] = ["", undefined];
  subject = next;
  changed();
}

export function setMode(next) {
  if (next === "frames" && mode !== next && viewport.chosen === null) viewport.zoomTo(1);
  [mode, error] = [next, ""];
  changed();
  onChange();
}

export function zoomTo(zoom, point) {
  viewport.zoomTo(zoom, point);
  changed();
}

export const zoomBy = (factor, point) => zoomTo(viewport.zoom * factor, point);
export const toggleZoom = point =>
  zoomTo(viewport.chosen === null ? (viewport.fitting < 1 ? 1 : 2 * viewport.fitting) : null, point);

/** By shares of the pane. */
export function pan(across, down) {
  viewport.pan(across * viewport.pane[0], down * viewport.pane[1]);
  changed();
}

/** What is in view, as the option `crop`. */
export function cropInView() {
  const [x, y, width, height] = facts().extent,
    part = viewport.part;
  return [x + part[0] * width, y + part[1] * height, part[2] * width, part[3] * height].map(Math.floor);
}

function frameAlone(frame) {
  if (frame && !alone.has(frame)) alone.set(frame, new Layers({ frame, alone: true }));
  return alone.get(frame);
}

/** What is on the left and on the right, each with its label. */
function sides() {
  const before = [frameAlone(leader()), "Before"],
    merged = [after, "After"];
  if (mode !== "frames") return { before: [before], split: [before, merged], after: [merged] }[mode];
  const name = frame => (frame === leader() ? "Reference · " : "") + baseName(frame ?? "");
  const other = subject.picked === leader() ? subject.used.find(frame => frame !== leader()) : subject.picked;
  return [leader(), other].filter(Boolean).map(frame => [frameAlone(frame), name(frame)]);
}

function changed() {
  draw();
  fetchViews();
}

function draw() {
  const shown = subject ? sides() : [],
    context = canvas.getContext("2d"),
    ratio = devicePixelRatio;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(length =>
    Math.max(Math.round(length * ratio), 1),
  );
  const apart = mode === "frames" && shown.length > 1,
    known = facts() ?? shown[0]?.[0]?.facts;
  Object.assign(canvas, { width, height });
  Object.assign(viewport, {
    pane: [apart ? Math.floor((width - GUTTER) / 2) : width, height],
    size: known?.size ?? [3, 2],
  });
  const place = viewport.place,
    top = Math.max(place[1], 0),
    left = Math.max(place[0], 0);
  const [across, down] = [0, 1].map(axis => Math.min(place[axis + 2], viewport.pane[axis]));
  const border = apart ? viewport.pane[0] : Math.round(left + split * across),
    shift = apart ? border + GUTTER : 0;
  context.imageSmoothingQuality = "high";
  if (mode === "split") after?.draw(context, place, viewport.chosen);
  shown.forEach(([layers], side) => {
    context.save();
    context.translate(side ? shift : 0, 0);
    context.rect(side && !apart ? border : 0, 0, side || shown.length < 2 ? width : border, height);
    context.clip();
    layers?.draw(context, place, viewport.chosen);
    context.restore();
    context.beginPath();
  });

  const px = length => `${length / ratio}px`,
    inset = 8 * ratio;
  divider.hidden = mode !== "split" || !known;
  Object.assign(divider.style, { left: px(border), top: px(top), height: px(down) });
  ["left-label", "right-label"].forEach((id, side) => {
    setText($(id), (known && shown[side]?.[0]?.facts && shown[side][1]) || "");
    Object.assign($(id).style, { top: px(top + inset), left: px(side ? shift + left + across - inset : left + inset) });
  });
  drawStatus(known);
}

function drawStatus(known) {
  if (known) placeholder?.remove();
  const waiting = subject && (subject.waiting || (known ? "" : "Aligning the frames…"));
  Object.assign($("veil"), { hidden: !(error || waiting), className: error ? "error" : "spinning" });
  setText($("veil"), error || waiting || "");
  const exact = finished === true && facts()?.exact,
    settled = typeof finished === "boolean" || error || !known;
  setText($("quality"), error || !known || mode === "frames" ? "" : exact ? "As written" : "Draft");
  $("quality").title = exact ? "These are the pixels of the finished picture." : "A quick merge of what is in view.";
  $("quality").className = settled || mode === "frames" ? "dim" : "dim spinning";
  $("stage").classList.toggle("zoomed", viewport.chosen !== null);
  $("fit").ariaPressed = viewport.chosen === null;
  $("actual").ariaPressed = viewport.chosen !== null;
  setText($("actual"), `${Math.round(100 * (viewport.chosen ?? 1))}%`);
  for (const button of $("modes").children) button.ariaPressed = button.dataset.mode === mode;
}

/** One request at a time, and always for what matters most by then. */
const fetchViews = coalesced(async () => {
  clearTimeout(restTimer);
  const { signal } = cancel,
    { version, used } = subject ?? {};
  if (!subject || subject.waiting || error || !canvas.clientWidth) return;
  const whole = { part: WHOLE, width: Math.ceil(facts() ? viewport.size[0] * viewport.fitting : canvas.width) };
  const close = { part: viewport.part, width: Math.ceil(viewport.part[2] * viewport.place[2]) };
  const shown = sides()
    .map(([layers]) => layers)
    .filter(Boolean)
    .reverse();
  const wanted = (viewport.chosen === null ? [whole] : [close, whole]).flatMap(view =>
    shown.map(layers => [layers, view]),
  );
  try {
    for (const [layers, view] of [...wanted, [after, whole]]) {
      if (await layers.update(view, `${version} ${layers === after && finished === true}`, signal)) {
        if (layers === after) led = used[facts()?.reference];
        onChange();
        return changed();
      }
    }
    if (finished === undefined && mode !== "frames") restTimer = setTimeout(finish, REST_MS);
  } catch (failure) {
    if (!signal.aborted && version === subject?.version) error = failure.message;
    draw();
  }
});

async function finish() {
  const { burst, version } = subject ?? {};
  if (!burst || finished !== undefined) return;
  const underWay = (finished = Symbol());
  const outcome = await call("finish", { frame: burst }, cancel.signal).catch(() => false);
  if (finished === underWay && subject?.version === version) finished = outcome;
  changed();
}

function pointIn(event) {
  const [x, y] = [event.offsetX, event.offsetY].map(length => length * devicePixelRatio);
  return [x > viewport.pane[0] ? x - viewport.pane[0] - GUTTER : x, y];
}

function moveSplit(by) {
  split = clamp(split + by, 0, 1);
  divider.ariaValueNow = Math.round(100 * split);
  draw();
}

onDrag(
  canvas,
  (x, y) => pan(x / viewport.pane[0], y / viewport.pane[1]),
  event => toggleZoom(pointIn(event)),
);
onDrag(divider, x => moveSplit(x / Math.min(viewport.place[2], viewport.pane[0])));
divider.onkeydown = event => moveSplit({ ArrowLeft: -0.05, ArrowRight: 0.05 }[event.key] ?? 0);
canvas.onwheel = event => {
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / WHEEL_PER_DOUBLING), pointIn(event));
};
for (const button of $("modes").children) button.onclick = () => setMode(button.dataset.mode);
$("fit").onclick = () => zoomTo(null);
$("actual").onclick = () => zoomTo(1);
