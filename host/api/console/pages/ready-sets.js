// Turning on the ready sets of monitors, and bringing them up to date.

import { labelled } from "../forms/group.js";
import { flag } from "../forms/inputs.js";
import { get, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { Dialog } from "../ui/dialog.js";
import { changeCounts, countsOf, diffView, warningsOf } from "../ui/diff.js";
import { button, notice, toast } from "../ui/widgets.js";

/**
 * @import { Applied } from "../lib/types.js"
 * @typedef {{ name: string, about: string, needs: string[], state: "off" | "on" | "outdated" }} ReadySet
 */

const STATES = { off: "", on: " (on)", outdated: " (out of date)" };

export async function enableSets() {
  /** @type {{ items: ReadySet[] }} */
  const { items } = await get("/v1/sets");
  const dialog = new Dialog("Ready sets", "wide");
  const isFirstTime = items.every(({ state }) => state === "off");
  const choices = items.map((set) => ({
    set,
    box: flag()(isFirstTime || set.state === "outdated"),
  }));
  const form = [
    h(
      "p",
      {},
      "Monitors that suit most devices, and need no MIB. You can edit or delete them like any other.",
    ),
    choices.map(({ set: { name, about, needs, state }, box }) =>
      labelled(
        {
          label: name + STATES[state],
          help: `${about.charAt(0).toUpperCase()}${about.slice(1)}.${needs.length > 0 ? ` It also turns on ${needs.join(", ")}.` : ""}`,
        },
        box,
      ),
    ),
  ];
  const sets = () => choices.flatMap(({ set, box }) => (box.read() ? set.name : [])).join();
  /** @param {boolean} dryRun @returns {Promise<Applied>} */
  const send = (dryRun) =>
    write("POST", "/v1/sets/enable", {
      query: { sets: sets(), "dry-run": dryRun, detail: dryRun },
    });
  const showForm = () => dialog.show(form, { label: "Review changes", action: review });

  async function review() {
    if (!sets()) return dialog.tell(notice("bad", "Choose a set first."));
    const preview = await send(true);
    const { diff } = preview;
    if (diff.length === 0)
      return dialog.tell(
        notice("info", "These are on already. Entries that you have edited stay as they are."),
      );
    dialog.show(
      [warningsOf(preview), changeCounts(countsOf(diff)), diffView(diff)],
      { label: "Apply", action: apply },
      button("Back", showForm),
    );
  }
  async function apply() {
    const { revision } = await send(false);
    dialog.close();
    toast(`Turned on the sets, as revision ${revision}.`);
  }
  showForm();
}
