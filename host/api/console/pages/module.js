// One module: its versions, cost, faults, log and shadow.

import { get, pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, clock, count, dateTime, percent, plural, some } from "../lib/format.js";
import { isObject, toJson } from "../lib/json.js";
import { confirmAction } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  aside,
  card,
  facts,
  heading,
  link,
  mono,
  muted,
  notice,
  padded,
  stack,
  toast,
  writeButton,
} from "../ui/widgets.js";
import { stateNote, uploadModule } from "./module-upload.js";
import { costOf, moduleState, transformingWith } from "./modules.js";

/**
 * @import { Keys, Module, ModuleFile, ModuleVersion, Page } from "../lib/types.js"
 * @typedef {{ time: string, level: string, message: string, skipped?: number }} LogLine
 */

/** @param {ModuleFile} file */
const digestOf = ({ digest }) => mono(digest.slice(0, 12));

/** @param {ModuleVersion} version */
function versionFacts(version) {
  const { limits, description, deployed, rows = 0, faults = 0 } = version;
  return {
    Version: description && `${description.name} ${description.version}`,
    Deployed: deployed ? dateTime(deployed) : "built in",
    File: [digestOf(version), muted(` ${bytes(version.bytes)}`)],
    Rows: count(rows),
    "Cost a row": costOf(version),
    Faults: count(faults),
    Limits: `${bytes(limits.memory_bytes)}, ${limits.time_ms} ms a call`,
  };
}

/** @param {ModuleVersion} version */
function troubles({ error, quarantined, last_fault: fault }) {
  return [
    error && notice("bad", h("strong", {}, "It does not load. "), error),
    quarantined &&
      notice("bad", "It keeps failing, so it is not called for a while. Any deploy ends that."),
    fault && notice("warn", h("strong", {}, "Last fault"), h("pre", {}, fault)),
  ];
}

/** @param {ModuleVersion} version */
const spelled = ({ description, digest }) =>
  `${description?.version ?? "?"} (${digest.slice(0, 12)})`;

/**
 * It acts on the version that the page shows, or not at all.
 * @param {string} name @param {ModuleVersion} version
 * @param {"promote" | "rollback"} step @param {string} label @param {string} consequence
 */
function swapButton(name, { digest }, step, label, consequence) {
  async function action() {
    const swap = await write("POST", `${pathOf("modules", name)}/${step}`, { query: { digest } });
    toast(`${step === "promote" ? "Promoted" : "Rolled back"} ${name}.${stateNote(swap)}`);
  }
  return writeButton(
    label,
    () => confirmAction(`${label} ${name}?`, consequence, { label, action }),
    { class: step === "promote" ? "small primary" : "small" },
  );
}

/** @param {string} name @param {ModuleVersion} version @param {boolean} shadow */
function removeButton(name, { digest }, shadow) {
  const label = shadow ? "Discard" : "Remove";
  async function action() {
    await write("DELETE", pathOf("modules", name), { query: { shadow, digest } });
    toast(shadow ? "Discarded the shadow." : `Removed ${name}.`);
    if (!shadow) location.hash = "#/modules";
  }
  const consequence = shadow
    ? "The version in use is not affected."
    : "All of its uploaded versions are deleted. A built-in module of this name comes back.";
  return writeButton(
    label,
    () =>
      confirmAction(`${label} ${shadow ? "the shadow of " : ""}${name}?`, consequence, {
        label,
        danger: true,
        action,
      }),
    { class: "small" },
  );
}

/** @param {ModuleVersion} shadow */
function verdict({ differences }) {
  if (!differences?.compared)
    return notice(
      "info",
      "Nothing has been compared yet. That takes a monitor that uses this filter.",
    );
  const { compared, differing } = differences;
  if (differing === 0)
    return notice("good", `Both versions agree on all ${plural(compared, "row")} so far.`);
  return notice(
    "warn",
    `The versions differ on ${count(differing)} of ${plural(compared, "row")} (${percent(differing, compared)}).`,
  );
}

/** @param {string} name @param {ModuleVersion} shadow */
function shadowCard(name, shadow) {
  const examples = shadow.differences?.examples ?? [];
  return card(
    "Shadow",
    [
      padded(facts(versionFacts(shadow)), troubles(shadow), verdict(shadow)),
      examples.length > 0 &&
        table(examples.toReversed(), [
          { title: "Time", style: "tight", cell: ({ time }) => mono(clock(time)) },
          {
            title: "Row",
            cell: ({ agent, monitor, oid }) => [`${agent} · ${monitor}`, aside(oid)],
          },
          { title: "Value", cell: ({ input }) => input },
          { title: "The version in use", cell: ({ current }) => current },
          { title: "The shadow", cell: ({ candidate }) => candidate },
        ]),
    ],
    removeButton(name, shadow, true),
    swapButton(
      name,
      shadow,
      "promote",
      "Promote",
      `The shadow, ${spelled(shadow)}, becomes the version in use between two batches. You can roll back afterwards.`,
    ),
  );
}

/** @param {string} title @param {LogLine[]} lines */
function logCard(title, lines) {
  if (lines.length === 0) return card(title, padded(muted("It has logged nothing.")));
  return card(
    title,
    table(lines.toReversed(), [
      { title: "Time", style: "tight", cell: ({ time }) => mono(dateTime(time)) },
      {
        title: "Level",
        style: "tight",
        cell: ({ level }) => h("span", { class: { error: "bad", warn: "warn" }[level] }, level),
      },
      {
        title: "Message",
        style: "prose",
        cell: ({ message, skipped }) => [
          mono(message),
          aside(skipped && `${plural(skipped, "line")} skipped before it`),
        ],
      },
    ]),
  );
}

/** @param {Keys | undefined} schema */
function parametersCard(schema) {
  const all = Object.entries(isObject(schema?.properties) ? schema.properties : {});
  const required = [schema?.required].flat();
  return (
    all.length > 0 &&
    card(
      "Parameters",
      table(all, [
        { title: "Name", cell: ([key]) => h("span", { class: "name mono" }, key) },
        { title: "Meaning", cell: ([, one]) => String(one?.description ?? "") },
        {
          title: "Default",
          cell: ([key, one]) =>
            required.includes(key) ? "required" : mono(toJson(one?.default ?? undefined)),
        },
      ]),
    )
  );
}

/** @param {string} name @returns {Promise<{ module: Module, log: LogLine[], shadowLog: LogLine[] }>} */
async function load(name) {
  const path = pathOf("modules", name);
  /** @type {Module} */
  const module = await get(path);
  /** @param {ModuleVersion | undefined} version @param {boolean} shadow */
  const logOf = async (version, shadow) =>
    version && !version.error ? (await get(`${path}/logs`, { shadow })).items : [];
  return {
    module,
    log: await logOf(module, false),
    shadowLog: await logOf(module.candidate, true),
  };
}

/** @param {Awaited<ReturnType<typeof load>>} loaded */
function render({ module, log, shadowLog }) {
  const { name, candidate, earlier, description } = module;
  const entries = module.used_by.map((path) => path.replace(/^[\w-]+\.|\.\w+\[\d+\]$|"/g, ""));
  const users = [...new Set([...entries, ...transformingWith(name)])];
  return [
    card(
      "Version in use",
      padded(
        description && h("p", {}, description.about),
        facts({ State: moduleState(module), ...versionFacts(module), "Used by": some(users, 10) }),
        troubles(module),
      ),
      !module.built_in && [
        removeButton(name, module, false),
        swapButton(
          name,
          module,
          "rollback",
          "Roll back",
          `The version in use, ${spelled(module)}, is discarded, and the one before it takes over.`,
        ),
      ],
    ),
    candidate && shadowCard(name, candidate),
    parametersCard(description?.params_schema),
    earlier.length > 0 &&
      card(
        "Earlier versions",
        table(earlier, [
          { title: "Deployed", cell: ({ deployed }) => deployed && dateTime(deployed) },
          { title: "File", cell: digestOf },
          { title: "Size", style: "number", cell: (file) => bytes(file.bytes) },
        ]),
      ),
    logCard("Log", log),
    shadowLog.length > 0 && logCard("Log of the shadow", shadowLog),
  ];
}

/** @type {Page} */
export function modulePage({ name, signal }) {
  return stack(
    heading(
      name,
      link("← All modules", "modules"),
      writeButton([icon("upload"), "Upload a new version"], () => uploadModule(name), {
        class: "primary",
      }),
    ),
    live(signal, () => load(name), render).node,
  );
}
