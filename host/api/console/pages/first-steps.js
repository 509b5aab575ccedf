// The guide that the overview shows until a collector collects and delivers something.

import { createEntry } from "../forms/entries.js";
import { h } from "../lib/dom.js";
import { icon } from "../ui/icons.js";
import { aside, card, link, notice, row, writeButton } from "../ui/widgets.js";
import { discoverAgents } from "./discover.js";
import { importAgents } from "./import.js";
import { enableSets } from "./ready-sets.js";

/** @import { Status } from "../lib/types.js" */

/** @param {Status["entries"]} entries */
export function firstSteps(entries) {
  /** @type {{ title: string, about: string, done: boolean, actions: (style: string) => unknown[] }[]} */
  const steps = [
    {
      title: "Find your devices",
      about:
        "Scan a range of addresses with a community. Or add a credential, and then agents from a spreadsheet or one by one.",
      done: entries.agents > 0,
      actions: (style) => [
        writeButton("Add a credential", () => createEntry("credentials")),
        entries.credentials > 0 && [
          writeButton("Import CSV", importAgents),
          writeButton("Add an agent", () => createEntry("agents")),
        ],
        writeButton("Discover devices", discoverAgents, { class: style }),
      ],
    },
    {
      title: "Choose what to collect",
      done: entries.monitors + entries["trap-monitors"] > 0,
      about:
        "The ready sets give ports, health and traps on most devices. Or tick objects in the MIB browser.",
      actions: (style) => [
        link("Open the MIB browser", "mibs", {}, { class: "button" }),
        writeButton("Turn on ready sets", enableSets, { class: style }),
      ],
    },
    {
      title: "Add an output",
      about:
        "Where records go, such as Prometheus, Kafka or a file. Until there is one, you can only watch them in the live tail.",
      done: entries.outputs > 0,
      actions: (style) => [
        writeButton("Add an output", () => createEntry("outputs"), { class: style }),
      ],
    },
  ];
  const next = steps.find((step) => !step.done);
  const items = steps.map((step, index) =>
    h(
      "li",
      { class: step.done && "done" },
      h(
        "span",
        { class: "step" },
        step.done ? [icon("check"), h("span", { class: "unseen" }, "Done: ")] : index + 1,
      ),
      h("div", {}, h("h3", {}, step.title), !step.done && aside(step.about)),
      !step.done && row(step.actions(step === next ? "primary" : "")),
    ),
  );
  if (next && next === steps.at(-1)) {
    return notice(
      "info",
      h(
        "div",
        { class: "spread" },
        "Records are not kept yet: without an output, they only show in the live tail.",
        next.actions("small"),
      ),
    );
  }
  return next && card("First steps", h("ol", { class: "steps" }, items));
}
