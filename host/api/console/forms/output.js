import { credentialInput } from "./agent.js";
import { group } from "./group.js";
import { choice, flag, lines, number, secret, text } from "./inputs.js";
import { pairs, words } from "./lists.js";
import { moduleOption, parametersField } from "./monitor.js";
import { listEntries, listModules } from "./suggestions.js";

/**
 * @import { Keys } from "../lib/types.js"
 * @import { Field } from "./group.js"
 * @import { Input } from "./inputs.js"
 */

export const OUTPUT_TYPES = {
  file: "File",
  http: "HTTP",
  nats: "NATS JetStream",
  kafka: "Kafka",
  alertmanager: "Alertmanager",
  syslog: "Syslog",
  trap: "Traps to another manager",
  flight: "Arrow Flight stream",
  stdout: "Standard output",
  scrape: "Scraped by Prometheus",
};

/** @param {string[]} types */
const only =
  (...types) =>
  (/** @type {Keys} */ values) =>
    types.includes(values.type);
const formatted = only("file", "http", "nats", "kafka", "stdout");

/** The collector takes no `subscribers` to mean one, and an empty list to mean none. @type {Input} */
const subscribers = (initial) =>
  words({ keepEmpty: true, placeholder: "none" })(initial ?? ["default"]);

/** @type {Field[]} */
const DESTINATION = [
  {
    key: "path",
    label: "File",
    input: text({ placeholder: "records.jsonl" }),
    when: only("file"),
    help: "Below the collector's output folder.",
  },
  {
    key: "url",
    label: "URL",
    input: text(),
    when: only("http"),
    help: "http:// or https://. Query values are masked, but for harmless ones such as db.",
  },
  {
    key: "url",
    label: "Servers",
    input: text(),
    when: only("nats"),
    help: "nats:// or tls://, with commas between several.",
  },
  {
    key: "subject",
    label: "Subject",
    input: text(),
    when: only("nats"),
    help: "A JetStream stream must take it.",
  },
  {
    key: "url",
    label: "URL",
    input: text({ placeholder: "http://127.0.0.1:9093" }),
    when: only("alertmanager"),
    help: "It takes alarms alone. Give each Alertmanager of a cluster an output of its own.",
  },
  {
    key: "url",
    label: "Server",
    input: text({ placeholder: "tcp://logs.example:514" }),
    when: only("syslog"),
    help: "udp://, tcp:// or tls://.",
  },
  {
    key: "brokers",
    label: "Brokers",
    input: words({ placeholder: "kafka1.example:9092" }),
    when: only("kafka"),
  },
  { key: "topic", label: "Topic", input: text(), when: only("kafka") },
  { key: "tls", label: "Connect with TLS", input: flag(), when: only("kafka") },
  {
    key: "address",
    label: "Manager",
    input: text({ placeholder: "nms.example:162" }),
    when: only("trap"),
  },
  {
    key: "inform",
    label: "Send informs, which the manager acknowledges",
    input: flag(),
    when: only("trap"),
  },
  {
    key: "headers",
    label: "Headers",
    input: pairs("header", { placeholder: "such as Authorization" }, secret()),
    when: only("http", "alertmanager"),
    wide: true,
    help: "Their values are stored encrypted.",
  },
  {
    key: "subscribers",
    label: "Subscribers",
    input: subscribers,
    when: only("flight"),
    help: "Records wait for each of them. The backlog of one that you remove is kept as an orphan.",
  },
];

/** @type {Field[]} */
const ADVANCED = [
  {
    key: "take",
    label: "Takes",
    input: choice([
      ["", "What suits its format"],
      ["news", "What the filters pass"],
      ["all", "Every value"],
    ]),
    help: "Formats for metrics take every value, and the others what the filters pass.",
  },
  {
    key: "repeat",
    label: "Repeat values every",
    input: text({ placeholder: "2m" }),
    when: (values) => values.take !== "news",
    help: "If it takes every value, those that are polled less often.",
  },
  {
    key: "max-size",
    label: "Size of a full file",
    input: text({ placeholder: "128MiB" }),
    when: only("file"),
  },
  { key: "keep", label: "Full files to keep", input: number(10), when: only("file") },
  {
    key: "timeout",
    label: "Timeout",
    input: text({ placeholder: "10s" }),
    when: only("http", "nats", "kafka", "alertmanager", "syslog"),
  },
  { key: "timeout", label: "Timeout", input: text({ placeholder: "2s" }), when: only("trap") },
  {
    key: "resend",
    label: "Send standing alarms again every",
    input: text({ placeholder: "30s" }),
    when: only("alertmanager"),
  },
  {
    key: "max-rate",
    label: "Datagrams a second",
    input: number(5000),
    when: only("syslog", "trap"),
  },
  { key: "max-records", label: "Records in a request", input: number(5000), when: only("http") },
  { key: "token", label: "Token", input: secret(), when: only("nats") },
  {
    key: "sasl",
    label: "SASL mechanism",
    input: choice([["", "None"], "plain", "scram-sha-256", "scram-sha-512"]),
    when: only("kafka"),
  },
  { key: "user", label: "User", input: text(), when: only("nats", "kafka") },
  { key: "password", label: "Password", input: secret(), when: only("nats", "kafka") },
  {
    key: "credentials",
    label: "Text of a .creds file",
    input: secret(true),
    when: only("nats"),
    wide: true,
  },
  {
    key: "ca",
    label: "Certificates to trust (PEM)",
    input: lines("those of the system"),
    when: only("http", "nats", "kafka", "alertmanager", "syslog"),
    wide: true,
  },
  {
    key: "certificate",
    label: "Client certificate (PEM)",
    input: lines("none"),
    when: only("syslog", "kafka"),
    wide: true,
  },
  {
    key: "key",
    label: "Its key (PEM)",
    input: secret(true),
    when: only("syslog", "kafka"),
    wide: true,
  },
  {
    key: "replay",
    label: "After an outage",
    input: choice([
      ["", "Send the oldest first"],
      ["live-first", "Send new records first"],
    ]),
    when: (values) => values.type !== "alertmanager",
    help: "Prometheus needs the oldest first.",
  },
  { key: "replay-rate", label: "Backlog records a second", input: number("no limit") },
  { key: "spool", label: "Keep the backlog on disk", input: flag(true) },
  { key: "gzip", label: "Compress with gzip", input: flag(), when: only("http", "kafka") },
];

/** @returns {Promise<Input>} */
export async function outputForm() {
  const [modules, ...monitors] = await Promise.all([
    listModules("formatter"),
    listEntries("monitors"),
    listEntries("trap-monitors"),
  ]);
  const names = monitors.flatMap(({ items }) => items.map(({ name }) => String(name)));
  const formats = modules.filter(({ name }) => name !== "json").map(moduleOption);
  const credential = await credentialInput("Choose…");
  /** These types have the format of their own name. @type {Field[]} */
  const ownParameters = ["syslog", "alertmanager"].map((type) => ({
    ...parametersField(modules, "no key", type),
    when: only(type),
  }));
  return group([
    { key: "type", label: "Type", input: choice(Object.entries(OUTPUT_TYPES)) },
    ...DESTINATION,
    { key: "credential", label: "Credential", input: credential, when: only("trap") },
    {
      key: "format",
      label: "Format",
      input: choice([["", "json – Writes each record as one line of JSON."], ...formats]),
      when: formatted,
      wide: true,
    },
    { ...parametersField(modules, "no key", "prometheus-text"), when: only("scrape") },
    // The parameters of the chosen format.
    { ...parametersField(modules, "format", "json"), when: formatted },
    ...ownParameters,
    {
      key: "monitors",
      label: "Takes the records of",
      input: words({ placeholder: "all monitors", suggest: names }),
      wide: true,
      help: "Names of monitors; * and ? are wildcards.",
    },
    {
      key: "alerts",
      label: "Also takes the collector's alerts",
      input: flag(true),
      when: (values) => !only("alertmanager", "trap")(values),
    },
    ...ADVANCED.map((field) => ({ ...field, advanced: true })),
  ]);
}
