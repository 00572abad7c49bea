// The controls that the server declares, each as buttons for its named choices and sliders for its numbers.

import { $, make } from "./dom.js";

const OPEN_GROUPS = ["Detail", "Develop"];
const painters = [];
let values = {};

/** `onChange` gets all the values. `cropInView` gives a value for the crop. */
export function buildSettings(controls, onChange, cropInView) {
  const groups = new Map();
  for (const control of controls) {
    const { group, name } = control;
    if (!groups.has(group))
      groups.set(group, make("details", { open: OPEN_GROUPS.includes(group) }, make("summary", {}, group)));
    const set = value => {
      showValues({ ...values, [name]: value });
      if (value === control.default) delete values[name];
      onChange(values);
    };
    const element = build(control, set);
    if (name === "crop")
      element.querySelector(".segments").append(make("button", { onclick: () => set(cropInView()) }, "To the view"));
    groups.get(group).append(element);
  }
  const note = "For JPEG, TIFF and PNG. A DNG leaves these to your editor.";
  groups.get("Develop").firstChild.after(make("p", { id: "develop-note", className: "dim" }, note));
  $("settings").replaceChildren(...groups.values());
}

export function showValues(next) {
  values = next;
  for (const paint of painters) paint();
}

function build(control, set) {
  const { name, label, choices, sliders } = control;
  const buttons = choices.map(([text, value]) => make("button", { onclick: () => set(value) }, text));
  const numbers = () => ranges.map(range => range.valueAsNumber);
  const ranges = sliders.map(({ least, most, step, label: part }) =>
    make("input", {
      type: "range",
      min: least,
      max: most,
      step,
      ariaLabel: `${label} ${part}`.trim(),
      oninput: () => set(sliders.length > 1 ? numbers() : numbers()[0]),
      ondblclick: () => set(control.default),
    }),
  );
  const outputs = sliders.map(() => make("output", { ariaLive: "off" }));
  const text = make("input", { type: "text", placeholder: "The lens that the file names", ariaLabel: "Lens" });
  text.onchange = () => set(text.value.trim() || true);
  const element = make(
    "div",
    { className: "control", id: `control-${name}`, title: control.hint, role: "group", ariaLabel: label },
    make(
      "div",
      { className: "row" },
      make("span", { className: "name" }, label),
      ...(buttons.length ? [make("div", { className: "segments" }, ...buttons)] : []),
    ),
    ...sliders.map((slider, n) =>
      make("label", { className: "row slider" }, slider.label && make("span", {}, slider.label), ranges[n], outputs[n]),
    ),
    ...(control.text ? [make("div", { className: "row" }, text)] : []),
  );
  painters.push(() => {
    const value = name in values ? values[name] : control.default,
      isText = control.text && typeof value === "string";
    const named = choices.findIndex(([, choice]) => choice === (isText || value));
    element.classList.toggle("changed", value !== control.default);
    element.classList.toggle("named", named >= 0);
    buttons.forEach((button, n) => (button.ariaPressed = n === named));
    sliders.forEach(({ start, step, unit }, n) => {
      const number = named >= 0 ? start : ([value].flat()[n] ?? start);
      ranges[n].value = number;
      outputs[n].value = named >= 0 ? "–" : number.toFixed(String(step).split(".")[1]?.length ?? 0) + unit;
    });
    text.hidden = !value;
    if (document.activeElement !== text) text.value = isText ? value : "";
  });
  return element;
}
