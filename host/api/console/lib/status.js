// Follows the collector's counters on every page, so that the charts have a past when they are opened.

import { getTagged } from "./api.js";
import { sum } from "./format.js";
import { repeat } from "./timing.js";

/**
 * @import { Stage, Status } from "./types.js"
 * @typedef {keyof ReturnType<typeof totals>} Counter
 * @typedef {{ time: number, rate: number }} Point
 */

const EVERY_MS = 2000;
/** A collector that takes longer counts as unreachable. */
const SILENT_MS = 10_000;
const KEPT_MS = 300_000;
const AVERAGE_OVER_MS = 10_000;
const MOST_SAMPLES = 600;

/** @type {{ time: number, totals: ReturnType<typeof totals> }[]} */
let samples = [];
/** @type {Status | undefined} */
let latest;
const updates = new EventTarget();

/** @param {Stage} stage */
export const droppedAt = (stage) => sum(Object.values(stage.dropped));

/** @param {Status} status */
export function totals(status) {
  /** @param {string} name @param {(stage: Stage) => number} pick */
  const over = (name, pick) => sum(status.ledger.filter(({ stage }) => stage === name).map(pick));
  return {
    answered: status.polls.answered,
    failed: sum(Object.values(status.polls.failed)),
    traps: over("trap-monitors", (stage) => stage.in),
    refused: over("traps", droppedAt),
    records: over("routing", (stage) => stage.in),
    delivered: over("output", (stage) => stage.out),
    filtered: over("filter", (stage) => stage.filtered),
    passed: over("filter", (stage) => stage.out),
  };
}

/** Counts a second, as a moving average. @param {Counter} counter @returns {Point[]} */
export function rates(counter) {
  const steps = samples.slice(1).map((sample, index) => {
    const before = samples[index] ?? sample;
    // A counter falls on a reset or a restart, which is no negative rate.
    const rise = Math.max(0, sample.totals[counter] - before.totals[counter]);
    return { time: sample.time, ms: sample.time - before.time, rise };
  });
  return steps.map(({ time }) => {
    const recent = steps.filter((step) => step.time <= time && step.time > time - AVERAGE_OVER_MS);
    const ms = Math.max(EVERY_MS / 2, sum(recent.map((step) => step.ms)));
    return { time, rate: (1000 * sum(recent.map((step) => step.rise))) / ms };
  });
}

/** @param {AbortSignal} signal */
export function watchStatus(signal) {
  samples = [];
  latest = undefined;
  repeat(signal, {
    everyMs: EVERY_MS,
    load: async () => (await getTagged("/v1/status", {}, SILENT_MS)).data,
    show(/** @type {Status} */ status) {
      const time = Date.now();
      samples = samples.filter((sample) => sample.time > time - KEPT_MS).slice(-MOST_SAMPLES);
      samples.push({ time, totals: totals(status) });
      latest = status;
      updates.dispatchEvent(new Event("status"));
    },
    // The banner or the sign-in form tells of it.
    fail() {},
  });
}

/** Calls with the status at hand, and each later one. @param {AbortSignal} signal @param {(status: Status) => void} show */
export function onStatus(signal, show) {
  const call = () => latest && show(latest);
  updates.addEventListener("status", call, { signal });
  call();
}

export const latestStatus = () => latest;
