// A list of pictures, of which one is selected: the bursts, or a burst's frames.

import { baseName, make, setText } from "./dom.js";
import { thumbnail } from "./thumbnails.js";

export class Tiles {
  #tiles = new Map(); // by frame
  #selected;

  constructor(list, onPick) {
    this.list = list;
    this.onPick = onPick;
  }

  /** Each item has a `frame`, and may have a `label`, a `count` and a `style`. Tiles that stay are not rebuilt. */
  show(items) {
    const tiles = new Map(items.map(({ frame }) => [frame, this.#tiles.get(frame) ?? this.#make(frame)]));
    for (const [frame, tile] of this.#tiles) if (!tiles.has(frame)) tile.remove();
    let next = this.list.firstChild;
    for (const { frame, label = "", count = "", style = "" } of items) {
      const tile = tiles.get(frame);
      if (tile === next) next = next.nextSibling;
      else this.list.insertBefore(tile, next);
      if (tile.className !== `tile ${style}`) tile.className = `tile ${style}`;
      setText(tile.children[1], label);
      setText(tile.children[2], count);
    }
    this.#tiles = tiles;
  }

  select(frame) {
    const tile = this.#tiles.get(frame);
    if (tile === this.#selected) return;
    this.#selected?.setAttribute("aria-selected", false);
    this.#selected = tile;
    tile?.setAttribute("aria-selected", true);
    tile?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.list.ariaActiveDescendantElement = tile ?? null;
  }

  /** Picks the tile that lies `steps` further on. */
  step(steps) {
    const frames = [...this.#tiles.keys()];
    const frame = frames[frames.indexOf(this.#selected?.title) + steps];
    if (frame !== undefined) this.onPick(frame);
  }

  #make(frame) {
    return make(
      "div",
      { role: "option", title: frame, onclick: () => this.onPick(frame) },
      thumbnail(frame),
      make("span", { className: "tag" }),
      make("span", { className: "tag count" }),
      make("span", { className: "caption" }, baseName(frame).replace(/\.\w+$/, "")),
    );
  }
}
