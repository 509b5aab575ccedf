// Agents from a CSV file: a dry run first, then the import.

import { credentialInput } from "../forms/agent.js";
import { labelled } from "../forms/group.js";
import { text } from "../forms/inputs.js";
import { write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { Dialog } from "../ui/dialog.js";
import { changeCounts, countsOf, diffView } from "../ui/diff.js";
import { dropZone } from "../ui/files.js";
import { button, notice, toast } from "../ui/widgets.js";

/** @import { Applied } from "../lib/types.js" */

const EXAMPLE = "Name,Address,Role\nsw1,192.0.2.1,switch\nups1,192.0.2.7:1161,ups";
/** The preview of a larger file names only the keys that change. */
const DETAILED_BYTES = 1 << 20;
const CHARSETS = ["windows-1252", "windows-1250", "windows-1251", "gbk", "big5", "shift_jis"];

/** @param {Applied} reply */
function skippedNotice({ skipped = [], skipped_omitted: omitted = 0 }) {
  const listed = skipped
    .slice(0, 20)
    .map(({ line, name }) => (name ? `${name} (line ${line})` : `line ${line}`));
  const more = skipped.length + omitted - listed.length;
  const rest = more > 0 ? `, and ${more} more` : "";
  return (
    listed.length > 0 &&
    notice("warn", `Skipped, since they have no address: ${listed.join(", ")}${rest}.`)
  );
}

export async function importAgents() {
  const credential = (await credentialInput("None: every row names one"))(undefined);
  const charset = text({ placeholder: "UTF-8", suggest: CHARSETS })(undefined);
  const dialog = new Dialog("Import agents", "wide");
  /** The bytes as they were chosen, so that what is imported is what was reviewed. @type {Blob | undefined} */
  let content;
  const form = [
    dropZone(
      "Choose a CSV file",
      { accept: ".csv,.tsv,.txt" },
      ([file]) =>
        void dialog.run(async () => {
          content = file && new Blob([await file.arrayBuffer()]);
          dialog.tell();
        }),
    ),
    labelled({ label: "Credential", help: "For the rows that name none." }, credential),
    labelled({ label: "Character set", help: "For a file that is not UTF-8." }, charset),
    h(
      "p",
      { class: "help" },
      "Only the address is required. Columns such as name, port, credential and group are understood, and any other becomes a label. A row with no address is skipped, and any other updates the agent of its name, which keeps what the file has no column for.",
    ),
    h("pre", {}, EXAMPLE),
  ];
  /** @param {boolean} dryRun @returns {Promise<Applied>} */
  const send = (dryRun) =>
    write("POST", "/v1/import", {
      query: {
        credential: credential.read(),
        charset: charset.read(),
        "dry-run": dryRun,
        detail: dryRun && Number(content?.size) < DETAILED_BYTES,
      },
      body: content,
    });
  const showForm = () => dialog.show(form, { label: "Review changes", action: review });

  async function review() {
    if (!content) return dialog.tell(notice("bad", "Choose a file first."));
    const reply = await send(true);
    const { diff, left_out: secrets = [] } = reply;
    if (diff.length === 0)
      return dialog.tell(
        notice("info", "Every agent of this file is here already, as the file has it."),
      );
    dialog.show(
      [
        secrets.length > 0 &&
          notice(
            "warn",
            `Left out, since they look like secrets: ${secrets.join(", ")}. Secrets belong in a credential.`,
          ),
        skippedNotice(reply),
        changeCounts(countsOf(diff)),
        diffView(diff),
      ],
      { label: `Import ${plural(diff.length, "agent")}`, action: apply },
      button("Back", showForm),
    );
  }
  async function apply() {
    const { diff } = await send(false);
    dialog.close();
    toast(`Imported ${plural(diff.length, "agent")}.`);
  }
  dialog.guard(() => Boolean(content));
  showForm();
}
