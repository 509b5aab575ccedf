// Asking the device now: a poll of its monitors, a get, or a walk.

import { labelled } from "../../forms/group.js";
import { text } from "../../forms/inputs.js";
import { oidOptions } from "../../forms/suggestions.js";
import { pathOf, write } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { plural, some, sum } from "../../lib/format.js";
import { Dialog } from "../../ui/dialog.js";
import { Grid } from "../../ui/grid.js";
import { button, card, muted, notice, row, stack, toast, writeButton } from "../../ui/widgets.js";
import { objectOf, valueOf } from "../tail-row.js";

/**
 * @import { Failure, Keys } from "../../lib/types.js"
 * @import { Column } from "../../ui/table.js"
 * @typedef {{ items: Keys[], missing?: (Failure & { oid: string })[], next?: string, error?: Failure }} Answer
 */

const PAGE_SIZE = 100;

/** @param {string} name */
export async function pollAgent(name) {
  toast(`Polling ${name}…`, "info");
  /** @type {{ monitors: { name: string, finished: boolean, last_poll?: { values: number }, error?: Failure }[] }} */
  const { monitors } = await write("POST", `${pathOf("agents", name)}/poll`);
  const failed = monitors.filter(({ error }) => error);
  const running = monitors.filter(({ finished }) => !finished);
  /** @param {typeof monitors} list */
  const names = (list) => some(list.map((monitor) => monitor.name));
  if (failed.length > 0)
    return toast(`${names(failed)} failed. ${failed[0]?.error?.message}`, "bad");
  if (running.length > 0) return toast(`Still polling: ${names(running)}.`, "info");
  return toast(
    `Read ${plural(sum(monitors.map(({ last_poll: poll }) => poll?.values ?? 0)), "value")}.`,
  );
}

/** @type {Column<Keys>[]} */
const COLUMNS = [
  { title: "Object", cell: (one) => h("span", { class: "mono", title: one.oid }, objectOf(one)) },
  {
    title: "Value",
    style: "prose",
    cell: (one) => (one.masked ? muted("masked, as a secret") : valueOf(one, Infinity)),
  },
  { title: "Type", style: "tight", cell: ({ type }) => muted(type) },
];

/** @param {string} name */
export function askAgent(name) {
  const dialog = new Dialog(`Ask ${name}`, "wide");
  const oid = text(oidOptions("such as system, ifTable or 1.3.6.1.4.1"))(undefined);
  const outcome = stack();
  outcome.ariaLive = "polite";

  /** @param {"get" | "walk"} verb @param {Keys} query @param {Keys[]} [earlier] the part of the walk that is shown */
  async function ask(verb, query, earlier = []) {
    if (!oid.read()) return dialog.tell(notice("bad", "Give a name or an OID."));
    dialog.tell(notice("info", "Asking the device…"));
    if (earlier.length === 0) fill(outcome);
    /** @type {Answer} */
    const {
      items,
      missing = [],
      next,
      error,
    } = await write("POST", `${pathOf("agents", name)}/${verb}`, { query });
    const all = earlier.concat(items);
    /** @type {Grid<Keys>} */
    const grid = new Grid("", PAGE_SIZE);
    grid.show(all, COLUMNS);
    const goOn = () => dialog.run(() => ask(verb, { ...query, after: next }, all));
    dialog.tell();
    fill(
      outcome,
      error && notice("bad", error.message),
      missing.map((one) => notice("warn", `${one.oid}: ${one.message}`)),
      row(
        muted(
          next
            ? `The first ${plural(all.length, "value")}; there are more.`
            : plural(all.length, "value"),
        ),
        next && button("Walk on", goOn, { class: "small" }),
      ),
      all.length > 0 && card("", h("div", { class: "readings" }, grid.node)),
    );
    // The button that had the focus is gone.
    if (earlier.length > 0) outcome.querySelector("button")?.focus();
  }
  const get = () =>
    ask("get", {
      oids: oid
        .read()
        ?.split(/\s*,\s*/)
        .join(),
    });
  const help =
    "A walk reads all below it. A get reads single values, with commas between. Either uses the agent's own credential and limits.";
  dialog.show(
    [labelled({ label: "Name or OID", help }, oid), outcome],
    { label: "Walk", action: () => ask("walk", { oid: oid.read() }) },
    [button("Close", () => dialog.close()), writeButton("Get", () => dialog.run(get))],
  );
}
