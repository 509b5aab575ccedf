// Uploading, listing and removing libraries of device profiles.

import { get, pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, some } from "../lib/format.js";
import { Dialog, confirmAction } from "../ui/dialog.js";
import { dropZone, textOfFile } from "../ui/files.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  aside,
  badge,
  button,
  card,
  heading,
  mono,
  muted,
  notice,
  padded,
  rowButton,
  searchBox,
  stack,
  toast,
  writeButton,
} from "../ui/widgets.js";

/**
 * @import { Page } from "../lib/types.js"
 * @typedef {{ file: string, key: string, reason: string }} Skipped
 * @typedef {{ name: string, about: string, matches: string[] }} Profile
 * @typedef {{ name: string, built_in: boolean, used_by: string[], profiles: Profile[],
 *   skipped: Skipped[] }} Library
 */

const MOST_ROWS = 200;
const EVERY_MS = 60_000;

/** @param {unknown[]} all */
const rest = (all) =>
  all.length > MOST_ROWS && padded(muted(`and ${count(all.length - MOST_ROWS)} more`));

/** @param {Skipped[]} skipped */
const skippedTable = (skipped) => [
  table(skipped.slice(0, MOST_ROWS), [
    { title: "File", style: "tight", cell: ({ file }) => file },
    { title: "Key", cell: ({ key }) => (key ? mono(key) : badge("The whole file", "bad")) },
    { title: "Why it is left out", style: "prose", cell: ({ reason }) => reason },
  ]),
  rest(skipped),
];

function upload() {
  const dialog = new Dialog("Upload profiles", "wide");
  /** @type {HTMLInputElement} */
  const name = h("input", { type: "text", value: "mine", "aria-label": "Library" });
  const zone = dropZone(
    "Choose profile files",
    { multiple: true, accept: ".toml,.yaml,.yml" },
    (files) => void dialog.run(() => send(files)),
  );
  const form = [h("label", { class: "row" }, "Library", name), zone];

  /** @param {File[]} chosen */
  async function send(chosen) {
    dialog.tell(notice("info", `Loading ${plural(chosen.length, "file")}…`));
    const texts = await Promise.all(
      chosen.map(async (file) => [file.name, await textOfFile(file)]),
    );
    const body = { files: Object.fromEntries(texts) };
    const { added, skipped } = await write("POST", pathOf("profiles", name.value.trim()), { body });
    dialog.show([
      notice(skipped.length > 0 ? "warn" : "good", `${plural(added.length, "profile")} added.`),
      skipped.length > 0 && card("", skippedTable(skipped)),
      form,
    ]);
  }
  const help =
    "Trapline's TOML, Datadog's or Kentik's YAML, or snmp_exporter's snmp.yml. " +
    "Choose the files that extend each other together.";
  dialog.show([form, h("p", { class: "help" }, help)]);
}

/** @param {string} library @param {string} profile */
async function show(library, profile) {
  const [{ names, text }] = (await get(pathOf("profiles", library), { profile })).profiles;
  new Dialog(`${library}/${profile}`, "wide").show([
    aside(`Gives ${some(names, 40)}`),
    h("pre", { class: "mono", tabindex: 0 }, text),
  ]);
}

/** @param {string} name */
function remove(name) {
  async function action() {
    await write("DELETE", pathOf("profiles", name));
    toast(`Removed ${name}.`);
  }
  confirmAction(`Remove ${name}?`, "The collector refuses if a monitor uses it.", {
    label: "Remove",
    danger: true,
    action,
  });
}

/** @param {Library} library @param {string} search */
function libraryCard({ name, built_in: isBuiltIn, used_by: users, profiles, skipped }, search) {
  const found = profiles.filter((one) =>
    [one.name, one.about, ...one.matches].join(" ").toLowerCase().includes(search),
  );
  const showSkipped = () =>
    new Dialog(`Left out of ${name}`, "wide").show(card("", skippedTable(skipped)));
  return card(
    name,
    found.length === 0
      ? padded(muted("No profile matches."))
      : [
          table(found.slice(0, MOST_ROWS), [
            {
              title: "Profile",
              style: "tight",
              cell: (one) => button(one.name, () => show(name, one.name), { class: "name" }),
            },
            { title: "About", style: "prose", cell: ({ about }) => about },
            {
              title: "Chosen",
              style: "tight",
              cell: ({ matches }) => muted(matches.length > 0 ? "by its match" : "by name"),
            },
          ]),
          rest(found),
        ],
    isBuiltIn && badge("Built in"),
    aside(users.length > 0 ? `used by ${some(users)}` : "not in use"),
    skipped.length > 0 &&
      button(`${count(skipped.length)} left out`, showSkipped, { class: "small" }),
    !isBuiltIn && rowButton("Remove", name, () => remove(name)),
  );
}

/** @type {Page} */
export function profilesPage({ signal }) {
  let search = "";
  const list = live(
    signal,
    () => get("/v1/profiles"),
    (/** @type {{ items: Library[] }} */ { items }) =>
      items.toReversed().map((library) => libraryCard(library, search)),
    EVERY_MS,
  );
  const find = searchBox("Search profiles", "", (text) => {
    search = text.toLowerCase();
    void list.refresh();
  });
  return stack(
    heading(
      "Profiles",
      "What to read from each kind of device. A monitor names the libraries that it uses.",
      writeButton([icon("upload"), "Upload profiles"], upload, { class: "primary" }),
    ),
    h("div", { class: "toolbar" }, find),
    list.node,
  );
}
