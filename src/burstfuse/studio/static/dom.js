// Building the page. Text is only ever set as text, so no file name or tag can become markup.

export const $ = id => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A screen reader announces every change, even to the same words. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const baseName = path => path.split(/[\\/]/).findLast(Boolean) ?? path;
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const CLICK_SLACK = 4; // pixels that the pointer may move in a click

/** Calls `move` until the button is let go; and then `click`, if the pointer has stayed where it was. */
export function onDrag(element, move, click) {
  element.onpointerdown = down => {
    if (down.button) return;
    let last = down,
      travelled = 0;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = event => {
      const step = [event.clientX - last.clientX, event.clientY - last.clientY];
      [last, travelled] = [event, travelled + Math.hypot(...step)];
      move(...step.map(length => length * devicePixelRatio));
    };
    element.onlostpointercapture = () => {
      element.onpointermove = null;
      if (travelled < CLICK_SLACK) click?.(down);
    };
  };
}

const TOAST_MS = 7000;
let toastTimer;

export function toast(text, isError = false) {
  Object.assign($("toast"), { textContent: text, hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), isError ? TOAST_MS : TOAST_MS / 3);
}

/** Resolves to the answer that was picked. The first is the safe one, and Escape gives it too. */
export function ask(title, lines, answers = ["Close"]) {
  const dialog = $("question");
  $("question-title").textContent = title;
  $("question-list").replaceChildren(...lines.map(line => make("div", {}, ...[line].flat())));
  const buttons = answers.map((answer, n) => make("button", { value: answer, autofocus: n === 0 }, answer));
  $("question-answers").replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => (dialog.onclose = () => resolve(dialog.returnValue || answers[0])));
}
