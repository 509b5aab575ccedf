import { advanced, enabledField, group } from "./group.js";
import { choice, flag, number, text } from "./inputs.js";
import { pairs, words } from "./lists.js";
import { listEntries } from "./suggestions.js";

/**
 * @import { Field } from "./group.js"
 * @import { Input } from "./inputs.js"
 */

/** A list to choose from, unless there are too many for one. @param {string} blank @returns {Promise<Input>} */
export async function credentialInput(blank) {
  const { items, next } = await listEntries("credentials");
  const names = items.map(({ name }) => String(name));
  if (next) return text({ suggest: names });
  if (names.length === 0) return choice([["", "None yet: add one under Credentials"]]);
  return choice(names.length === 1 ? names : [["", blank], ...names]);
}

/** @type {Field} */
export const LABELS = {
  key: "labels",
  label: "Labels",
  input: pairs(
    "label",
    { placeholder: "key, such as role" },
    text({ placeholder: "value, such as switch" }),
  ),
  wide: true,
  help: "Monitors choose agents by their labels, and records carry them.",
};

/** @type {Field[]} */
const ADVANCED = [
  {
    key: "group",
    label: "Group",
    input: text({ placeholder: "its own name" }),
    help: "Agents of a group can hear each other's events.",
  },
  {
    key: "zone",
    label: "Zone",
    input: text(),
    help: "In a cluster, only nodes of this zone poll it.",
  },
  {
    key: "max-in-flight",
    label: "Requests at once",
    input: number(2),
    help: "1 to 64. Try 1 for a fragile device.",
  },
  { key: "max-oids", label: "OIDs in a request", input: number(30), help: "1 to 255." },
  {
    key: "max-repetitions",
    label: "Rows in a GETBULK",
    input: number(25),
    help: "Up to 255. With 0, walks use GETNEXT.",
  },
  { key: "context", label: "v3 context", input: text({ placeholder: "that of the credential" }) },
  {
    key: "charset",
    label: "Character set",
    input: text({
      placeholder: "UTF-8, or else Windows-1252",
      suggest: ["gbk", "shift_jis", "latin2"],
    }),
  },
  {
    key: "aliases",
    label: "Other addresses",
    input: words(),
    help: "IP addresses that its traps also come from.",
  },
  {
    key: "short-ids",
    label: "Short request ids",
    input: flag(),
    help: "For a device that sends back only 16 bits.",
  },
  {
    key: "any-source",
    label: "Replies from any address",
    input: flag(),
    help: "For a device that answers from another address or port.",
  },
  {
    key: "forwarder",
    label: "Forwards traps",
    input: flag(),
    help: "The address inside a trap says whose it is.",
  },
  {
    key: "relaxed-time",
    label: "Ignore the time in v3 traps",
    input: flag(),
    help: "This also accepts replayed traps.",
  },
  {
    key: "source",
    label: "Source",
    input: text(),
    help: "It keeps this agent up to date. Empty this to make the agent yours.",
  },
  {
    key: "device-id",
    label: "Device id",
    input: text(),
    help: "A scan knows the device by it at a new address.",
  },
];

/** @returns {Promise<Input>} */
export const agentForm = async () =>
  group([
    {
      key: "address",
      label: "Address",
      input: text({ placeholder: "192.0.2.1" }),
      help: "IP address or host name; add :PORT if not 161.",
    },
    { key: "credential", label: "Credential", input: await credentialInput("Choose…") },
    LABELS,
    enabledField("It is not polled while this is off."),
    ...advanced(ADVANCED),
  ]);
