// Uploading, listing and removing MIB files.

import { get, pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural, some } from "../lib/format.js";
import { Dialog, confirmAction } from "../ui/dialog.js";
import { dropZone, nameOfFile, textOfFile } from "../ui/files.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  aside,
  badge,
  card,
  empty,
  heading,
  muted,
  notice,
  padded,
  refusal,
  rowButton,
  searchBox,
  stack,
  tabs,
  toast,
  writeButton,
} from "../ui/widgets.js";

/**
 * @import { MibModule, Page } from "../lib/types.js"
 * @typedef {{ name: string, bytes: number }} Upload
 */

const MOST_ROWS = 200;
const EVERY_MS = 30_000;
const NO_MODULE = "holds no MIB module";
const MODULE_HEAD = /^[ \t]*([A-Za-z][\w-]*)\s+DEFINITIONS\b/gm;

/** @param {MibModule} module */
function needs({ missing_imports: missing = [] }) {
  return [...new Set(missing.filter((one) => !one.built_in).map((one) => one.module))];
}

/** @param {MibModule} module */
function condition(module) {
  const { problems = [] } = module;
  const lacking = needs(module);
  if (lacking.length > 0)
    return [badge("Incomplete", "warn"), ` Needs ${lacking.join(", ")}`, aside(some(problems, 2))];
  return problems.length > 0
    ? [badge("Has faults", "warn"), aside(some(problems, 2))]
    : badge("Complete", "good");
}

/** @param {MibModule[]} modules @param {import("../ui/table.js").Column<MibModule>[]} more */
function moduleTable(modules, ...more) {
  const worstFirst = modules.toSorted(
    (left, right) => Math.sign(needs(right).length) - Math.sign(needs(left).length),
  );
  return [
    table(worstFirst.slice(0, MOST_ROWS), [
      { title: "Module", style: "tight", cell: ({ module }) => h("strong", {}, module) },
      { title: "Names", style: "number", cell: ({ objects }) => count(objects) },
      { title: "State", style: "prose", cell: condition },
      ...more,
    ]),
    modules.length > MOST_ROWS && padded(muted(`and ${count(modules.length - MOST_ROWS)} more`)),
  ];
}

/** Under the name of its module, as the command line does, so that a new edition replaces the old. @param {File} file */
async function named(file) {
  const text = await textOfFile(file);
  const [first, second] = text.matchAll(MODULE_HEAD);
  return { name: (!second && first?.[1]) || nameOfFile(file), text, file };
}

/**
 * Vendors' folders also hold READMEs and the like. Those are left out, and the rest is stored.
 * @param {Awaited<ReturnType<typeof named>>[]} chosen
 */
async function store(chosen) {
  /** @param {typeof chosen} kept @returns {Promise<{ created: string[], updated: string[] }>} */
  const post = (kept) =>
    write("POST", "/v1/mibs", {
      body: { files: Object.fromEntries(kept.map(({ name, text }) => [name, text])) },
    });
  let kept = chosen.filter(({ text }) => text.includes("DEFINITIONS"));
  // With nothing left, the collector says why in its own words.
  if (kept.length === 0) kept = chosen;
  const stored = await post(kept).catch((error) => {
    const unfit = refusal(error).faults.filter(({ message }) => message.includes(NO_MODULE));
    kept = kept.filter(({ name }) => !unfit.some(({ path }) => path === `mibs.${name}`));
    if (unfit.length === 0 || kept.length === 0) throw error;
    return post(kept);
  });
  const leftOut = chosen.filter((one) => !kept.includes(one)).map(({ file }) => file.name);
  return { ...stored, leftOut };
}

/** @param {() => unknown} onUpload */
function uploadMibs(onUpload) {
  const dialog = new Dialog("Upload MIBs", "wide");
  const zone = dropZone(
    "Choose MIB files",
    { multiple: true },
    (files) => void dialog.run(() => upload(files)),
  );
  /** @type {Set<string>} */
  const uploaded = new Set();

  /** @param {File[]} chosen */
  async function upload(chosen) {
    dialog.tell(notice("info", `Loading ${plural(chosen.length, "file")}…`));
    const files = await Promise.all(chosen.map(named));
    const { created, updated, leftOut } = await store(files);
    files.forEach(({ name }) => uploaded.add(name));
    // An earlier file of this dialog may have been waiting for one of these.
    /** @type {{ modules: MibModule[] }} */
    const loaded = await get("/v1/mibs");
    const modules = loaded.modules.filter(({ file }) => uploaded.has(file));
    const lacking = [...new Set(modules.flatMap(needs))];
    dialog.show([
      notice("good", `${count(created.length)} added, ${count(updated.length)} replaced.`),
      leftOut.length > 0 &&
        notice("info", `Left out, with no MIB module in them: ${some(leftOut, 20)}.`),
      lacking.length > 0 &&
        notice(
          "warn",
          h("strong", {}, "Still missing: "),
          `${some(lacking, 20)}. Upload these too, to get the names that depend on them.`,
        ),
      card("", moduleTable(modules)),
      zone,
    ]);
    onUpload();
  }
  dialog.show([
    zone,
    h(
      "p",
      { class: "help" },
      "In any order, and as many as you like. You will see what each of them still needs.",
    ),
  ]);
}

/** @param {string} current @param {() => unknown} [onUpload] */
export function mibsHeading(current, onUpload = () => {}) {
  return [
    heading(
      "MIB browser",
      "Find what your devices can tell, and make a monitor of it.",
      writeButton([icon("upload"), "Upload MIBs"], () => uploadMibs(onUpload), {
        class: "primary",
      }),
    ),
    tabs({ mibs: "Objects", "mib-files": "Files" }, current),
  ];
}

/** @param {string} name */
function remove(name) {
  async function action() {
    await write("DELETE", pathOf("mibs", name));
    toast(`Removed ${name}.`);
  }
  confirmAction(
    `Remove ${name}?`,
    "Records lose the names that it gives. The collector refuses if a monitor uses one of them.",
    { label: "Remove", danger: true, action },
  );
}

/** @param {{ modules: MibModule[], uploads: Upload[] }} mibs @param {string} search */
function render({ modules, uploads }, search) {
  const sizes = new Map(uploads.map((upload) => [upload.name, upload.bytes]));
  // An upload whose modules a later one has replaced is still there to be removed.
  const inUse = new Set(modules.map(({ file }) => file));
  const replaced = uploads
    .filter(({ name }) => !inUse.has(name))
    .map(({ name }) => ({
      module: name,
      file: name,
      objects: 0,
      problems: ["A later upload has the same modules."],
    }));
  const found = [...modules, ...replaced].filter(({ module, file }) =>
    `${module} ${file}`.toLowerCase().includes(search),
  );
  const uploaded = found.filter(({ file }) => sizes.has(file));
  const onDisk = found.filter(({ file }) => !sizes.has(file));
  const none = search
    ? empty("No upload matches", "Try a part of the module's name.")
    : empty(
        "No uploads yet",
        "The standard objects are built in. Upload a vendor's MIBs to get names and descriptions for its own.",
      );
  return [
    card(
      "Uploads",
      uploaded.length === 0
        ? none
        : moduleTable(
            uploaded,
            { title: "Size", style: "number", cell: ({ file }) => bytes(sizes.get(file) ?? 0) },
            {
              title: "Actions",
              style: "actions",
              cell: ({ file }) => rowButton("Remove", file, () => remove(file)),
            },
          ),
    ),
    onDisk.length > 0 &&
      card(
        "In the collector's folders",
        moduleTable(onDisk, { title: "File", cell: ({ file }) => aside(file) }),
      ),
  ];
}

/** @type {Page} */
export function mibFilesPage({ signal }) {
  let search = "";
  const list = live(
    signal,
    () => get("/v1/mibs"),
    (mibs) => render(mibs, search),
    EVERY_MS,
  );
  const find = searchBox("Search modules", "", (text) => {
    search = text.toLowerCase();
    void list.refresh();
  });
  return stack(mibsHeading("mib-files"), h("div", { class: "toolbar" }, find), list.node);
}
