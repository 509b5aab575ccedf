// What the list of agents and an agent's page share: its state, and the check.

import { editEntry } from "../forms/entries.js";
import { pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { milliseconds, span } from "../lib/format.js";
import { Dialog } from "../ui/dialog.js";
import { badge, button, facts, mono, notice, problem } from "../ui/widgets.js";

/**
 * @import { AgentState, Tone } from "../lib/types.js"
 * @typedef {{ ok: boolean, message: string, rtt_ms?: number, system?: { name?: string,
 *   description?: string, object_id?: string, location?: string, uptime_seconds?: number } }} Check
 */

/** @type {Record<AgentState, [string, Tone]>} */
export const STATES = {
  up: ["Up", "good"],
  down: ["Down", "bad"],
  unknown: ["Unknown", "plain"],
  elsewhere: ["Other node", "info"],
  paused: ["Paused", "plain"],
};

/** @param {AgentState} state */
export const stateBadge = (state) => badge(...STATES[state]);

/** @param {Check} check */
function outcome({ ok, message, rtt_ms: rtt, system = {} }) {
  return [
    notice(
      ok ? "good" : "bad",
      h("strong", {}, ok ? "The check succeeded" : "The check failed"),
      h("p", {}, message),
    ),
    ok &&
      facts({
        "System name": system.name,
        Location: system.location,
        "Round trip": rtt !== undefined && milliseconds(rtt),
        "Running for": system.uptime_seconds !== undefined && span(system.uptime_seconds),
        "Object id": system.object_id && mono(system.object_id),
        Description: system.description,
      }),
  ];
}

/** @param {string} name */
export function checkAgent(name) {
  const dialog = new Dialog(`Check ${name}`);
  const edit = button("Edit the agent", async () => {
    if (await editEntry("agents", name)) await dialog.run(ask);
  });
  async function ask() {
    dialog.show(notice("info", "Asking the device. This takes up to five seconds…"));
    const content = await write("POST", `${pathOf("agents", name)}/check`).then(outcome, problem);
    dialog.show(content, { label: "Check again", action: ask }, [
      edit,
      button("Close", () => dialog.close()),
    ]);
  }
  return dialog.run(ask);
}
