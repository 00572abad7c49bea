// Small pictures, fetched only for what is on the screen and one at a time, which leaves the processor to the viewer.

import { coalesced, send } from "./api.js";
import { make } from "./dom.js";

const addresses = new Map(); // by frame; null for one that has no picture
const waiting = new Set();

const fetchAll = coalesced(async () => {
  for (const element of waiting) {
    const { frame } = element;
    if (!addresses.has(frame) && element.isConnected) {
      const picture = await send("thumbnail", { frame }).then(
        response => response.blob(),
        () => null,
      );
      addresses.set(frame, picture && URL.createObjectURL(picture));
    }
    paint(element);
  }
});

const watcher = new IntersectionObserver(entries => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) waiting.delete(target);
    else if (addresses.has(target.frame)) paint(target);
    else waiting.add(target);
  }
  fetchAll();
});

function paint(element) {
  const address = addresses.get(element.frame);
  if (address) element.style.backgroundImage = `url(${address})`;
  waiting.delete(element);
  watcher.unobserve(element);
}

export function thumbnail(frame) {
  const element = make("span", { className: "thumbnail", frame });
  if (addresses.has(frame)) paint(element);
  else watcher.observe(element);
  return element;
}

export function forgetThumbnails() {
  for (const address of addresses.values()) URL.revokeObjectURL(address);
  addresses.clear();
  waiting.clear();
  watcher.disconnect();
}
