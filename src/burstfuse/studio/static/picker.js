// Choosing a folder. A browser tells no page a folder's path, so the server lists them.

import { call } from "./api.js";
import { $, counted, make } from "./dom.js";

const path = $("picker-path");

function note(text, isError = false) {
  $("picker-note").textContent = text;
  $("picker-note").classList.toggle("error", isError);
}

async function browse(where) {
  try {
    const folder = await call("folders", { path: where });
    const buttons = folder.inside.map(([name, inner]) =>
      make("button", { className: "quiet", onclick: () => browse(inner) }, `${name} ›`),
    );
    path.value = folder.path;
    $("picker-up").onclick = () => browse(folder.parent);
    $("picker-list").replaceChildren(
      ...(buttons.length ? buttons : [make("p", { className: "dim" }, "No folders inside")]),
    );
    note(`${counted(folder.raws, "raw")} here.${buttons.length ? " Folders inside are searched too." : ""}`);
    if (document.activeElement === document.body) $("picker-open").focus();
  } catch (error) {
    note(error.message, true);
  }
}

/** `onOpened` is called once the server has opened the folder. */
export async function pickFolder(onOpened) {
  $("picker-open").onclick = () =>
    call("open", { path: path.value }).then(
      () => ($("picker").close(), onOpened()),
      error => note(error.message, true),
    );
  await browse("");
  $("picker").showModal();
}

$("picker-close").onclick = () => $("picker").close();
$("picker-form").onsubmit = event => {
  event.preventDefault();
  browse(path.value);
};
