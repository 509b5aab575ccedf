import { svg } from "../lib/dom.js";

/** Strokes on a grid of 20 by 20. */
const PATHS = {
  alarm: "M10 3 18 16.5H2zM10 8v4M10 14.2v.1",
  bell: "M4 14h12l-1.5-2.5V8a4.5 4.5 0 0 0-9 0v3.5zM8.5 17h3",
  box: "M10 2.5 17 6v8l-7 3.5L3 14V6zM3 6l7 3.5L17 6M10 9.5v8",
  chart: "M3 3v14h14M6.5 12.5l3-4 2.5 2 4-5",
  check: "m4.5 10.5 3.5 3.5 7.5-8",
  chevron: "m8 5 5 5-5 5",
  clock: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM10 6v4l2.5 2",
  close: "m5 5 10 10M15 5 5 15",
  device: "M3 4h14v5H3zM3 11h14v5H3zM6 6.5h.1M6 13.5h.1",
  exit: "M8 3H4v14h4M8 10h9m-3-3 3 3-3 3",
  eye: "M2 10c4-7 12-7 16 0-4 7-12 7-16 0zM10 8a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  key: "M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM9 11l7.5-7.5M14 6l2.5 2.5",
  list: "M7 5h10M7 10h10M7 15h10M3.5 5h.1M3.5 10h.1M3.5 15h.1",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
  plus: "M10 4v12M4 10h12",
  pulse: "M2 11h4l2-7 4 12 2-6h4",
  radar: "M10 3a7 7 0 1 0 7 7M10 6.5a3.5 3.5 0 1 0 3.5 3.5M10 10l6-6",
  send: "M17 3 3 9l5.5 2.5L11 17zM17 3l-8.5 8.5",
  theme: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM10 3v14M10 7h6M10 10h7M10 13h6",
  tree: "M3 3h6v4H3zM12 8h5v3.5h-5zM12 14h5v3.5h-5zM6 7v9h6M6 10h6",
  undo: "M3.5 4v4h4M3.7 8A6.7 6.7 0 1 1 4 13",
  upload: "M10 13V3M6.5 6.5 10 3l3.5 3.5M3.5 13v4h13v-4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
