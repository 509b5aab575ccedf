// Drives a formatter over batches: the exports of wit/formatter.wit.

import { checkKind, configure, describe, guarded, refusing } from "./host.js";
import { Rejected } from "./index.js";
import { Batch, Row } from "./row.js";
import { binaryToBytes, bytesToBinary, toBinary } from "./utf8.js";

/** @import { Configured, Formatter } from "./index.js" */

/** @param {unknown} piece */
function binary(piece) {
  if (typeof piece === "string") return toBinary(piece);
  if (piece instanceof Uint8Array) return bytesToBinary(piece);
  if (piece === null || piece === undefined) return "";
  throw new TypeError(`a formatter gives a string, bytes or null, and no ${typeof piece}`);
}

/**
 * @param {Formatter & Configured} formatter
 * @param {string} json
 */
function framing(formatter, json) {
  configure(formatter, json);
  return {
    contentType: formatter.contentType ?? "text/plain; charset=utf-8",
    contentEncoding: formatter.contentEncoding ?? null,
    headers: Object.entries(formatter.httpHeaders ?? {}),
    header: binaryToBytes(binary(formatter.header)),
    footer: binaryToBytes(binary(formatter.footer)),
  };
}

/**
 * @param {Formatter} formatter
 * @param {Wit.Batch} records
 * @param {{prefix: string, first: bigint}} ids
 */
function format(formatter, records, { prefix, first }) {
  const batch = new Batch(records, 0n);
  const [pieces, ends, rejections] = /** @type {[string[], number[], object[]]} */ ([[], [], []]);
  let length = 0;
  for (let row = 0; row < records.kinds.length; row++) {
    try {
      const piece = binary(formatter.format(new Row(batch, row), `${prefix}-${first++}`));
      pieces.push(piece);
      length += piece.length;
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      rejections.push({ row, reason: error.message.toWellFormed() });
    }
    ends.push(length);
  }
  return { bytes: binaryToBytes(pieces.join("")), ends, rejections };
}

/**
 * @param {Formatter & Configured} formatter
 * @param {string} name
 * @param {string} version
 */
export function exportsOf(formatter, name, version) {
  checkKind(formatter, "formatter");
  if (!formatter.format) throw new TypeError("a formatter needs `format`");
  const description = describe(formatter, name, version, { metrics: formatter.metrics });
  return {
    formatting: {
      describe: () => description,
      configure: refusing(framing.bind(null, formatter)),
      format: guarded(format.bind(null, formatter)),
      encode: guarded((/** @type {Uint8Array} */ body) => formatter.encode?.(body) ?? body),
    },
  };
}
