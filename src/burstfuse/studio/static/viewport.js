// Which part of the picture is in view. Lengths are in the screen's own pixels.

import { clamp } from "./dom.js";

const MOST_ZOOM = 8;
const MARGIN = 0.01; // of the pane, around a picture that is shown whole

export class Viewport {
  size = [3, 2]; // of the picture
  pane = [1, 1];
  centre = [0.5, 0.5]; // as shares of the picture
  chosen = null; // the zoom, unless the picture is fitted

  get fitting() {
    return Math.min(...this.pane.map((length, axis) => (length * (1 - 2 * MARGIN)) / this.size[axis]));
  }

  get zoom() {
    return this.chosen ?? this.fitting;
  }

  /** Where the whole picture lies in the pane: x, y, width and height. */
  get place() {
    const lengths = this.size.map(length => length * this.zoom);
    const corner = lengths.map((length, axis) => {
      const room = this.pane[axis] - length;
      return Math.round(room > 0 ? room / 2 : clamp(this.pane[axis] / 2 - this.centre[axis] * length, room, 0));
    });
    return [...corner, ...lengths];
  }

  /** What the pane shows of the picture, as shares: x, y, width and height. */
  get part() {
    const place = this.place;
    const corner = [0, 1].map(axis => Math.max(-place[axis] / place[axis + 2], 0));
    return [...corner, ...[0, 1].map(axis => Math.min(this.pane[axis] / place[axis + 2], 1))];
  }

  pan(...by) {
    const place = this.place;
    this.centre = by.map((step, axis) => (this.pane[axis] / 2 - place[axis] - step) / place[axis + 2]);
  }

  /** What lies at the pane's `point` stays there. A `zoom` of null fits the picture. */
  zoomTo(zoom, point = this.pane.map(length => length / 2)) {
    const place = this.place;
    this.chosen = zoom === null || zoom < Math.min(this.fitting, 1) ? null : Math.min(zoom, MOST_ZOOM);
    this.centre = point.map(
      (at, axis) => (at - place[axis]) / place[axis + 2] + (this.pane[axis] / 2 - at) / (this.size[axis] * this.zoom),
    );
  }
}
