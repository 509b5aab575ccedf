// The module's log, and what becomes of an exception. Importing this defines `console`.

import host from "trapline:plugin/host";
import cli from "wasi:cli/exit";

import { parse, schema } from "./params.js";

/** @import { Configured, Module } from "./index.js" */
/** @typedef {Parameters<typeof host.log>} Line */

/** @type {Line[] | null} The top level of a module runs when it is built, with no collector to call. */
let early = [];

/** @param {Line[0]} level */
function logger(level) {
  return (/** @type {unknown[]} */ ...items) => {
    const message = items.map(show).join(" ").toWellFormed();
    if (!early) host.log(level, message);
    else if (early.length < 20) early.push([level, message]);
  };
}

globalThis.console = {
  debug: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
};

/** @param {unknown} item */
function show(item) {
  if (item instanceof Error) return trace(item);
  if (typeof item !== "object") return String(item);
  try {
    return JSON.stringify(item, (_, value) => {
      if (value instanceof Uint8Array) return value.toHex();
      if (value instanceof Map || value instanceof Set) return [...value];
      return typeof value === "bigint" ? String(value) : value;
    });
  } catch {
    return "[an object with a cycle]";
  }
}

/**
 * The error, and the calls that led to it in the module's own files.
 * @param {Error} error
 */
function trace(error) {
  const frames = (error.stack ?? "").split("\n").map((frame) => frame.trim().replace("(/", "("));
  const own = frames.filter((frame) => frame && !/\((trapline\/|target\/|native)/.test(frame));
  return [String(error), ...own].join("\n");
}

/**
 * Makes a fault of an exception.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} call
 * @returns {(...args: A) => R}
 */
export function guarded(call) {
  return (...args) => {
    try {
      return call(...args);
    } catch (error) {
      host.lastWords(show(error).toWellFormed());
      return cli.exit({ tag: "err" });
    }
  };
}

/**
 * Makes a refusal of an exception. A plain `Error` was thrown on purpose, and needs no trace.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} call
 * @returns {(...args: A) => R}
 */
export function refusing(call) {
  return (...args) => {
    try {
      return call(...args);
    } catch (error) {
      const isPlain = error instanceof Error && error.name === "Error";
      throw (isPlain ? error.message : show(error)).toWellFormed();
    }
  };
}

/**
 * @param {Module} module
 * @param {string} kind What it must be.
 */
export function checkKind(module, kind) {
  if (Object(module).kind !== kind) {
    throw new TypeError(`src/index.js must have \`export default ${kind}({ ... })\``);
  }
}

/**
 * @param {Module} module
 * @param {string} name
 * @param {string} version
 * @param {Record<string, unknown>} traits Those that are true count.
 */
export function describe({ about = "", parameters = {} }, name, version, traits) {
  const held = Object.keys(traits).filter((trait) => traits[trait]);
  return { name, version, about, paramsSchema: schema(parameters), traits: held };
}

/**
 * @param {Module & Configured} module
 * @param {string} json
 */
export function configure(module, json) {
  for (const line of early ?? []) host.log(...line);
  early = null;
  module.params = parse(module.parameters ?? {}, json);
  module.start?.();
}
