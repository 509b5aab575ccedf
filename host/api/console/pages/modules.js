import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { latestStatus } from "../lib/status.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import { aside, badge, card, heading, link, muted, stack, writeButton } from "../ui/widgets.js";
import { uploadModule } from "./module-upload.js";

/** @import { Module, ModuleVersion, Page } from "../lib/types.js" */

/** @param {ModuleVersion} version */
export function costOf({ rows, nanos_per_row: nanos = 0 }) {
  if (!rows) return muted("–");
  return nanos < 1000 ? `${nanos} ns` : `${count(Math.round(nanos / 100) / 10)} µs`;
}

/** The monitors whose transforms have it. No entry names it if a profile does. @param {string} module */
export function transformingWith(module) {
  const transforms = latestStatus()?.ledger.filter(({ stage }) => stage === "transform") ?? [];
  const places = transforms.map(({ name = "" }) => name.split(/[/#]/));
  return places.flatMap(([monitor = "", used]) => (used === module ? monitor : []));
}

/** @param {Module} module */
export function moduleState({ name, error, quarantined, used_by: uses, candidate }) {
  const working =
    uses.length + transformingWith(name).length > 0 ? badge("In use", "good") : badge("Unused");
  return h(
    "span",
    { class: "labels" },
    error ? badge("Does not load", "bad") : quarantined ? badge("Quarantined", "bad") : working,
    candidate && badge("Has a shadow", "info"),
  );
}

/** @param {string} title @param {Module[]} modules */
function moduleCard(title, modules) {
  return (
    modules.length > 0 &&
    card(
      title,
      h(
        "div",
        { class: "module-list" },
        table(
          modules,
          [
            {
              title: "Module",
              cell: ({ name, description, error }) => [
                link(name, "modules", { name }, { class: "name" }),
                aside(error ?? description?.about),
              ],
            },
            { title: "State", cell: moduleState },
            {
              title: "Version",
              style: "tight",
              cell: (module) => [
                module.description?.version,
                aside(module.built_in ? "built in" : "uploaded"),
              ],
            },
            { title: "Rows", style: "number", cell: ({ rows = 0 }) => count(rows) },
            { title: "Cost a row", style: "number", cell: costOf },
            {
              title: "Faults",
              style: "number",
              cell: ({ faults }) =>
                faults ? h("strong", { class: "bad" }, count(faults)) : muted("0"),
            },
          ],
          ({ name }) => name,
        ),
      ),
    )
  );
}

/** @param {{ items: Module[] }} modules */
function render({ items }) {
  /** @param {string | undefined} world */
  const of = (world) => items.filter((module) => module.world === world);
  return [
    moduleCard("Not loading", of(undefined)),
    moduleCard("Filters", of("filter")),
    moduleCard("Formats", of("formatter")),
  ];
}

/** @type {Page} */
export function modulesPage({ signal }) {
  return stack(
    heading(
      "Modules",
      "The filters and output formats. Each runs in a sandbox, and is replaced with no restart.",
      writeButton([icon("upload"), "Upload a module"], () => uploadModule(), { class: "primary" }),
    ),
    live(signal, () => get("/v1/modules"), render, 5000).node,
  );
}
