import { formatter } from "../trapline/index.js";

export default formatter({
  about: "Writes each record as a line of text.",
  contentType: "text/plain; charset=utf-8",

  format(record) {
    const { timestamp, kind, agent, oid, value } = record;
    const head = `${timestamp} ${kind} ${agent ?? "-"} ${oid ?? "-"}`;
    if (kind !== "value") return `${head}\n`;
    const text = value instanceof Uint8Array ? value.toHex() : String(value ?? "");
    // In quotes, so that a device's text cannot begin a line of its own.
    return `${head} ${JSON.stringify(text)}\n`;
  },
});
