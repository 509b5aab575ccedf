// The values that a page has seen since it was opened, as a small line.

import { svg } from "../lib/dom.js";

const MOST_POINTS = 60;
/** A line begins this short, and fills its width as points come. */
const FEWEST_STEPS = 10;
const SIZE = 100;

/** The latest numbers of each series that is still there. */
export class Trends {
  /** @type {Map<string, { time: string, points: number[] }>} */
  #series = new Map();

  /** A reading of the same time as the last adds no point. @param {[key: string, time: string, value: number | undefined][]} readings */
  take(readings) {
    const earlier = this.#series;
    this.#series = new Map();
    for (const [key, time, value] of readings) {
      const { time: last, points = [] } = earlier.get(key) ?? {};
      if (value !== undefined && time !== last) points.push(value);
      if (points.length > MOST_POINTS) points.shift();
      this.#series.set(key, { time, points });
    }
  }

  /** @param {string} key @param {number} [top] of the axis, if it is fixed */
  line(key, top) {
    const points = this.#series.get(key)?.points ?? [];
    const low = Math.min(0, ...points);
    const high = Math.max(top ?? 0, ...points.map((value) => (top ? value : value * 1.15)));
    const step = SIZE / Math.max(FEWEST_STEPS, points.length);
    const heights = points.map((value) =>
      (SIZE * (1 - (value - low) / (high - low || 1))).toFixed(1),
    );
    // The first point is drawn twice, so that one alone shows too.
    const line = [...heights.slice(0, 1), ...heights].map(
      (y, at) => `${(at * step).toFixed(1)},${y}`,
    );
    const end = (points.length * step).toFixed(1);
    return svg(
      "svg",
      {
        class: "trend",
        viewBox: `0 0 ${SIZE} ${SIZE}`,
        preserveAspectRatio: "none",
        "aria-hidden": "true",
      },
      svg("polygon", { points: `0,${SIZE} ${line.join(" ")} ${end},${SIZE}` }),
      svg("polyline", { points: line.join(" ") }),
    );
  }
}
