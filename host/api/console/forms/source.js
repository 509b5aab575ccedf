// The form of a source, and the fields that a single scan shares with it.

import { LABELS } from "./agent.js";
import { advanced, enabledField, group } from "./group.js";
import { choice, flag, lines, number, secret, text } from "./inputs.js";
import { pairs, words } from "./lists.js";
import { listEntries } from "./suggestions.js";

/**
 * @import { Keys } from "../lib/types.js"
 * @import { Field } from "./group.js"
 * @import { Input } from "./inputs.js"
 */

export const SOURCE_TYPES = { scan: "Scan", netbox: "NetBox", "http-sd": "List of targets" };

/** @type {Field} */
export const NETWORKS = {
  key: "networks",
  label: "Networks",
  input: words({ placeholder: "192.0.2.0/24", mono: true }),
  wide: true,
  help: "Networks, ranges such as 192.0.2.10-50, or addresses. Each is sent your communities in the clear.",
};

/** @type {Field} */
export const EXCLUDE = {
  key: "exclude",
  label: "Leave out",
  input: words({ mono: true }),
  wide: true,
};

/** @type {Field[]} */
export const PROBING = [
  { key: "port", label: "SNMP port", input: number(161) },
  { key: "rate", label: "Requests a second", input: number(200) },
  { key: "timeout", label: "Timeout", input: text({ placeholder: "2s" }) },
  { key: "retries", label: "Retries", input: number(1) },
  { key: "zone", label: "Zone", input: text(), help: "In a cluster, that of its agents." },
  LABELS,
];

/** @returns {Promise<Field>} */
export async function credentialsField() {
  const suggest = (await listEntries("credentials")).items.map(({ name }) => String(name));
  return {
    key: "credentials",
    label: "Credentials to try",
    input: words({
      suggest,
      placeholder: suggest[0] ? `such as ${suggest[0]}` : "none stored yet",
    }),
  };
}

/** @param {Keys} values */
const isScan = ({ type }) => type === "scan";
/** @param {Keys} values */
const isInventory = ({ type }) => type !== "scan";
/** @param {Keys} values */
const isNetbox = ({ type }) => type === "netbox";

/** @type {Field[]} */
const ADVANCED = [
  { ...EXCLUDE, when: isScan },
  { key: "user", label: "User", input: text(), when: isInventory, help: "In place of a token." },
  { key: "password", label: "Password", input: secret(), when: isInventory },
  {
    key: "objects",
    label: "Objects",
    input: words({ placeholder: "both", suggest: ["devices", "virtual-machines"] }),
    when: isNetbox,
  },
  {
    key: "credential-field",
    label: "Custom field of the credential",
    input: text({ placeholder: "snmp_credential" }),
    when: isNetbox,
  },
  { key: "prefer-ipv6", label: "Prefer IPv6", input: flag(), when: isNetbox, wide: true },
  {
    key: "ca",
    label: "Certificates to trust (PEM)",
    input: lines("those of the system"),
    when: isInventory,
    wide: true,
  },
  ...PROBING,
];

/** @returns {Promise<Input>} */
export const sourceForm = async () =>
  group([
    { key: "type", label: "Type", input: choice(Object.entries(SOURCE_TYPES)) },
    {
      key: "every",
      label: "Runs every",
      input: text({ placeholder: "1h for a scan, else 5m", suggest: ["5m", "1h", "1d"] }),
    },
    { ...NETWORKS, when: isScan },
    { key: "url", label: "URL", input: text({ placeholder: "https://" }), when: isInventory },
    { key: "token", label: "Token", input: secret(), when: isInventory },
    {
      key: "filter",
      label: "Only devices with",
      input: pairs(
        "filter",
        { placeholder: "such as status" },
        words({ placeholder: "such as active" }),
      ),
      when: isNetbox,
      wide: true,
      help: "Filters of NetBox's API.",
    },
    { ...(await credentialsField()), wide: true },
    enabledField("While this is off, it runs only when you say so."),
    ...advanced(ADVANCED),
  ]);
