// What is written, and how that is going.

import { call } from "./api.js";
import { $, ask, baseName, counted, make, setText, toast } from "./dom.js";

const DEVELOPED = [".jpg", ".tif", ".png"];
const OUTCOMES = { merged: "merged", skipped: "up to date", failed: "failed", cancelled: "cancelled" };
const UNDER_WAY = { waiting: "Waiting its turn…", merging: "Merging…", cancelled: "Cancelled." };
let output, shownResult;

/** `onChange` gets the whole output. */
export function buildOutput({ formats, switches }, onChange) {
  const change = changes => {
    showOutput({ ...output, ...changes });
    onChange(output);
  };
  const toggled = suffix =>
    output.formats.includes(suffix) ? output.formats.filter(other => other !== suffix) : [...output.formats, suffix];
  for (const [suffix, label] of Object.entries(formats)) {
    $("formats").append(make("button", { value: suffix, onclick: () => change({ formats: toggled(suffix) }) }, label));
  }
  $("output-folder").onchange = ({ target }) => change({ folder: target.value.trim() });
  for (const [name, label] of Object.entries(switches)) {
    const box = make("input", { type: "checkbox", name, onchange: () => change({ [name]: box.checked }) });
    $("switches").append(make("label", { className: "tick" }, box, label));
  }
  $("copy").onclick = () => navigator.clipboard.writeText($("command").textContent).then(() => toast("Copied."));
}

export function showOutput(next) {
  output = next;
  for (const button of $("formats").children) button.ariaPressed = output.formats.includes(button.value);
  if (document.activeElement !== $("output-folder")) $("output-folder").value = output.folder;
  for (const box of $("switches").querySelectorAll("input")) box.checked = output[box.name];
  $("develop-note").hidden = output.formats.some(suffix => DEVELOPED.includes(suffix));
}

/** The burst of `frame`, or all. Files that are in the way are replaced only on a yes. */
export async function merge(frame) {
  const { in_the_way: taken } = await call("merge", { frame });
  if (!taken.length) return;
  const answers = frame ? ["Cancel", "Replace"] : ["Cancel", "Skip those bursts", "Replace"];
  const answer = await ask(`Replace ${counted(taken.length, "existing file")}?`, taken, answers);
  if (answer !== "Cancel") await call("merge", { frame, replace: answer === "Replace" ? taken : [] });
}

export function showProgress({ busy, counts = {}, share, seconds_left: seconds } = {}) {
  $("progress").hidden = $("cancel").hidden = !busy;
  $("progress").value = share ?? 0;
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const left = seconds ? ` · ${seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`} left` : "";
  const outcomes = Object.entries(OUTCOMES)
    .filter(([status]) => counts[status])
    .map(([status, word]) => `${counts[status]} ${word}`);
  setText(
    $("merging"),
    busy ? `Merging ${Math.max(total - (counts.waiting ?? 0), 1)} of ${total}${left}` : outcomes.join(", "),
  );
  $("merging").classList.toggle("error", !busy && "failed" in counts);
}

/** `number` is the burst's place in the list. */
export function showResult({ status, records }, number) {
  if (shownResult === (shownResult = JSON.stringify([status, records, number]))) return;
  const lines = records.map(record => {
    if (record.error) return make("p", { className: "error" }, record.error);
    const verb = status === "changed" ? "Changed since " : record.status === "merged" ? "Wrote " : "Up to date: ";
    const style = status === "changed" ? "dim" : "merged";
    return make(
      "p",
      { className: style, title: record.outputs.join("\n") },
      verb + record.outputs.map(baseName).join(", "),
    );
  });
  if (status in UNDER_WAY) lines.push(make("p", { className: "dim" }, UNDER_WAY[status]));
  else if (records.some(record => !record.error))
    lines.push(make("a", { href: `api/report/${number}`, target: "_blank" }, "Open the report"));
  $("result").replaceChildren(...lines);
}
