// Waiting and repeating.

import { hostEvents } from "./api.js";

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs once the calls have stopped for a moment. @param {() => unknown} action */
export function debounce(action, ms = 200) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  };
}

/**
 * Loads now, then at an interval while the tab is visible, and after each change from this console.
 * Gives a function that loads at once. A reply that a later request has overtaken is dropped.
 * @template T
 * @param {AbortSignal} signal
 * @param {{ everyMs: number | (() => number), load: () => Promise<T>, show: (data: T) => void,
 *   fail: (error: unknown) => void }} task
 */
export function repeat(signal, { everyMs, load, show, fail }) {
  let timer = 0;
  let latest = 0;
  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const request = ++latest;
    const [outcome] = await Promise.allSettled([load()]);
    if (request !== latest || signal.aborted) return;
    try {
      if (outcome.status === "fulfilled") show(outcome.value);
      else fail(outcome.reason);
    } finally {
      timer = setTimeout(refreshIfVisible, typeof everyMs === "number" ? everyMs : everyMs());
    }
  }
  function refreshIfVisible() {
    if (!document.hidden) void refresh();
  }
  hostEvents.addEventListener("changed", refresh, { signal });
  document.addEventListener("visibilitychange", refreshIfVisible, { signal });
  void refresh();
  return refresh;
}
