import { group, labelled } from "../forms/group.js";
import { flag, number, text } from "../forms/inputs.js";
import { get, pathOf, withQuery, write } from "../lib/api.js";
import { Dialog, confirmAction } from "../ui/dialog.js";
import { dropZone, nameOfFile } from "../ui/files.js";
import { notice, toast } from "../ui/widgets.js";

/** @typedef {{ state: string, state_reason?: string }} Swap */

/** What became of a filter's memory of earlier values. @param {Swap} swap */
export function stateNote({ state, state_reason: reason }) {
  if (state === "carried-over") return " Its state was carried over.";
  return state === "reset" ? ` Its state starts anew: ${reason}.` : "";
}

const LIMITS = [
  { key: "memory", label: "Memory", input: text({ placeholder: "as before, or 256MiB" }) },
  { key: "time", label: "Time for one call", input: text({ placeholder: "as before, or 200ms" }) },
  {
    key: "output",
    label: "Output of one call",
    input: text({ placeholder: "as before, or 64MiB" }),
  },
  { key: "log-rate", label: "Log lines a second", input: number("as before, or 20") },
];

/** @param {string} name */
async function isDeployed(name) {
  /** @type {{ items: { name: string }[] }} */
  const { items } = await get("/v1/modules");
  return items.some((module) => module.name === name);
}

/** @param {string} [existing] the module that gets a new version */
export function uploadModule(existing) {
  const dialog = new Dialog(existing ? `New version of ${existing}` : "Upload a module");
  const name = text()(existing);
  const options = group([
    {
      key: "shadow",
      label: "Run it as a shadow first",
      input: flag(),
      wide: true,
      help: "A new version of a filter gets the live input and is compared with the one in use, but its records go nowhere.",
    },
    ...LIMITS.map((field) => ({ ...field, advanced: true })),
  ])({});
  /** @type {File | undefined} */
  let file;
  const zone = dropZone("Choose a .wasm file", { accept: ".wasm" }, ([chosen]) => {
    // A name that came from the file before follows this one; one that was typed stays.
    const isTyped = existing || (name.read() && name.read() !== (file && nameOfFile(file)));
    if (chosen && !isTyped && name.labelled instanceof HTMLInputElement)
      name.labelled.value = nameOfFile(chosen);
    file = chosen;
  });
  dialog.guard(() => Boolean(file));

  async function action() {
    if (!file || !name.read())
      return dialog.tell(notice("bad", "Choose a file, and give the module a name."));
    if (existing || options.read()?.shadow || !(await isDeployed(name.read()))) return deploy();
    confirmAction(
      `Replace ${name.read()}?`,
      `A module has this name already. ${file.name} would take its place at once, wherever it is used.`,
      { label: "Replace", danger: true, action: () => void dialog.run(deploy) },
    );
  }
  async function deploy() {
    dialog.tell(notice("info", "Checking and compiling it. A large module takes a while…"));
    const deployed = await write("PUT", pathOf("modules", name.read()), {
      query: options.read(),
      body: file,
    });
    dialog.close();
    toast(
      deployed.shadow
        ? `${deployed.name} has a shadow now.`
        : `Deployed ${deployed.name}.${stateNote(deployed)}`,
    );
    location.hash = withQuery("#/modules", { name: deployed.name });
  }
  dialog.show(
    [
      zone,
      !existing &&
        labelled(
          { label: "Name", help: "A module of this name gets it as its new version." },
          name,
        ),
      options.node,
    ],
    { label: "Deploy", action },
  );
}
