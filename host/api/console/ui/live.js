import { h, patch } from "../lib/dom.js";
import { repeat } from "../lib/timing.js";
import { muted, padded, problem, refusal } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * A part of a page that keeps itself up to date.
 * @template T
 * @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T) => Child} render
 */
export function live(signal, load, render, everyMs = 3000) {
  const node = h(
    "div",
    { class: "stack" },
    h("div", { class: "loading", "data-key": "loading" }, padded(muted("Loading…"))),
  );
  const refresh = repeat(signal, {
    everyMs,
    load,
    show: (data) => patch(node, render(data)),
    fail(error) {
      // While the collector is away the last data stays, under the banner that says so.
      if (refusal(error).status > 0) patch(node, problem(error));
    },
  });
  return { node, refresh };
}
