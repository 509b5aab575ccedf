// Creating, editing and deleting an entry of any kind.

import { getTagged, pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { nounOf } from "../lib/format.js";
import { Dialog } from "../ui/dialog.js";
import { diffView } from "../ui/diff.js";
import { problem, refusal, toast } from "../ui/widgets.js";
import { agentForm } from "./agent.js";
import { alarmForm } from "./alarm.js";
import { credentialForm } from "./credential.js";
import { Editor } from "./editor.js";
import { monitorForm, trapMonitorForm } from "./monitor.js";
import { outputForm } from "./output.js";
import { scheduleForm } from "./schedule.js";
import { sourceForm } from "./source.js";
import { eventOf } from "./suggestions.js";

/**
 * @import { Applied, Kind } from "../lib/types.js"
 * @import { Draft } from "./editor.js"
 * @import { Input } from "./inputs.js"
 */

/** @type {Record<Kind, () => Promise<Input>>} */
const FORMS = {
  credentials: credentialForm,
  agents: agentForm,
  sources: sourceForm,
  schedules: scheduleForm,
  monitors: () => monitorForm(createSchedule),
  "trap-monitors": trapMonitorForm,
  alarms: alarmForm,
  outputs: outputForm,
};

/** @type {Partial<Record<Kind, string>>} */
const LEFT_BEHIND = {
  outputs: "Records that still wait for it are kept, for an output of the same name.",
  sources: "Its agents stay.",
};

const SLOW_MS = 600;

/** A form takes a moment to load, in which a double click would open a second one. */
let opening = false;

/** @param {Kind} kind @param {Draft} draft @param {string} [storedAt] */
async function open(kind, draft, storedAt) {
  if (opening) return undefined;
  opening = true;
  const page = () => location.hash.split("?")[0];
  const askedOn = page();
  const slow = setTimeout(() => toast("Getting the form ready…", "info"), SLOW_MS);
  const [form, stored] = await Promise.all([
    FORMS[kind](),
    storedAt ? getTagged(storedAt) : undefined,
  ]).finally(() => {
    opening = false;
    clearTimeout(slow);
  });
  if (page() !== askedOn) return undefined;
  return new Editor(kind, form, draft, stored).done;
}

/** Gives the entry once it is saved, or nothing if the user gives up. @param {Kind} kind @param {Draft} [draft] */
export function createEntry(kind, draft = {}) {
  return open(kind, { keys: kind === "monitors" ? { on: ["start"] } : undefined, ...draft });
}

/** @param {Kind} kind @param {string} name */
export const editEntry = (kind, name) => open(kind, { name }, pathOf(kind, name));

/** Gives the event of the new schedule. @param {Draft} [draft] */
export async function createSchedule(draft) {
  const saved = await createEntry("schedules", draft);
  return saved && eventOf({ ...saved.keys, name: saved.name });
}

/** Gives whether it was deleted. @param {Kind} kind @param {string} name */
export async function deleteEntry(kind, name) {
  const path = pathOf(kind, name);
  const dialog = new Dialog(`Delete ${nounOf(kind)} ${name}?`);
  let deleted = false;
  try {
    const headers = { "If-Match": (await getTagged(path)).etag };
    /** @type {Applied} */
    const { diff } = await write("DELETE", path, {
      headers,
      query: { "dry-run": true, detail: true },
    });
    const action = async () => {
      await write("DELETE", path, { headers });
      deleted = true;
      dialog.close();
      toast(`Deleted ${nounOf(kind)} ${name}.`);
    };
    dialog.show(
      [
        h("p", {}, `You can bring it back from the history. ${LEFT_BEHIND[kind] ?? ""}`),
        diffView(diff),
      ],
      {
        label: "Delete",
        danger: true,
        action,
      },
    );
  } catch (error) {
    dialog.show([
      refusal(error).status === 409 && h("p", {}, "It is still in use. Change what uses it first."),
      problem(error),
    ]);
  }
  await dialog.closed;
  return deleted;
}
