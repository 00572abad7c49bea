// The pixels that the viewer has of one picture: all of it coarsely, and what is in view finely.

import { send } from "./api.js";

export const WHOLE = [0, 0, 1, 1];

export class Layers {
  whole;
  close;
  facts; // of the latest pixels
  #asked = {};

  /** `source` is a frame, and whether it is wanted `alone` or merged with its burst. */
  constructor(source) {
    this.source = source;
  }

  /** Fetches `view` unless it is here already for this `version` of the picture. Resolves to whether it did. */
  async update(view, version, signal) {
    const which = view.part === WHOLE ? "whole" : "close";
    const asked = JSON.stringify([view, version]);
    if (this.#asked[which] === asked) return false;
    const response = await send("view", { ...this.source, view }, signal);
    if (response.status === 200) {
      const bitmap = await createImageBitmap(await response.blob());
      this.facts = JSON.parse(response.headers.get("X-Shown"));
      this[which]?.bitmap.close();
      this[which] = { bitmap, part: this.facts.part, version };
      if (which === "whole" && this.close?.version !== version) this.close = this.#asked.close = undefined;
    }
    this.#asked[which] = asked;
    return true;
  }

  /** `place` is where the whole picture lies on the canvas: x, y, width and height. */
  draw(context, [x, y, width, height], zoomed) {
    for (const { bitmap, part } of [this.whole, zoomed && this.close].filter(Boolean)) {
      const box = [x + part[0] * width, y + part[1] * height, part[2] * width, part[3] * height].map(Math.round);
      const magnified = box[2] / bitmap.width;
      context.imageSmoothingEnabled = magnified < 2 || bitmap.width < 0.99 * part[2] * this.facts.size[0];
      context.drawImage(bitmap, ...box);
    }
  }
}
