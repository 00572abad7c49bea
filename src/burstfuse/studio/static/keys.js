// Keyboard shortcuts, and the list of them.

import { $, ask, make } from "./dom.js";

/** Each shortcut is how its keys are written, what they do, and an action for each key. */
export function bindKeys(shortcuts) {
  const help = () =>
    ask(
      "Keys",
      shortcuts.map(([keys, purpose]) => [make("kbd", {}, keys), purpose]),
    );
  const actions = Object.assign({ "?": help }, ...shortcuts.map(([, , byKey]) => byKey));
  $("help").onclick = help;
  addEventListener("keydown", event => {
    const { key, target } = event;
    const ownsKey = target.matches(key.startsWith("Arrow") ? "input, [role=slider]" : "input[type=text]");
    if (ownsKey || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const name = key.length > 1 ? key : key.toLowerCase();
    const action = (event.shiftKey && actions[`Shift ${name}`]) || actions[name];
    if (action) event.preventDefault();
    action?.();
  });
}
