// A device's health, from the names that the standard profiles give.

import { h } from "../../lib/dom.js";
import { bitRate, bytes, count, fraction, span, sum } from "../../lib/format.js";
import { numberOf } from "../../lib/readings.js";
import { aside, muted } from "../../ui/widgets.js";

/**
 * @import { Readings } from "../../lib/readings.js"
 * @import { Reading } from "../../lib/types.js"
 * @import { Trends } from "../../ui/trend.js"
 * @import { Port } from "./ports.js"
 * @typedef {{ component: string, value: number, words: string }} Part
 * @typedef {{ title: string, time: string, figure: string, about: string, parts: Part[],
 *   value?: number, top?: number, tone?: string }} Tile
 */

const MOST_PARTS = 100;

/** @param {string} unit */
const inUnit = (unit) => (/** @type {number} */ value) =>
  `${fraction(Math.abs(value) < 10 ? value : Math.round(value * 10) / 10)}${unit}`;
const PERCENT = inUnit("%");

/** Of several components, a tile shows the one that matters. @type {[title: string, name: string, format: (value: number) => string, pick: "highest" | "lowest"][]} */
const GAUGES = [
  ["CPU", "cpu_usage_percent", PERCENT, "highest"],
  ["Memory", "memory_usage_percent", PERCENT, "highest"],
  ["Temperature", "temperature_celsius", inUnit(" °C"), "highest"],
  ["Humidity", "humidity_percent", PERCENT, "highest"],
  ["Fan speed", "fan_speed_rpm", inUnit(" rpm"), "lowest"],
  ["Battery", "battery_charge_percent", PERCENT, "lowest"],
  ["Runtime", "battery_runtime_seconds", span, "lowest"],
  ["Load", "load_percent", PERCENT, "highest"],
  ["Power", "power_watts", inUnit(" W"), "highest"],
  ["Voltage", "voltage_volts", inUnit(" V"), "highest"],
  ["Current", "current_amperes", inUnit(" A"), "highest"],
  ["Light received", "optical_rx_dbm", inUnit(" dBm"), "lowest"],
  ["Light sent", "optical_tx_dbm", inUnit(" dBm"), "lowest"],
  ["Sessions", "sessions", count, "highest"],
  ["Wireless clients", "wireless_clients", count, "highest"],
  ["Supplies", "supply_level_percent", PERCENT, "lowest"],
];

/** @type {[title: string, name: string, good: string, bad: string][]} */
const CHECKS = [
  ["Fans", "fan_ok", "working", "failed"],
  ["Power supplies", "power_supply_ok", "working", "failed"],
  ["BGP peers", "bgp_peer_up", "up", "down"],
];

/** @param {Reading} reading */
const componentOf = ({ labels, index }) =>
  labels?.component ?? (index === "0" ? "" : (index ?? ""));

/** @param {Reading[]} readings @param {(value: number) => string} format @returns {Part[]} */
const partsOf = (readings, format) =>
  readings.flatMap((reading) => {
    const value = numberOf(reading);
    return value === undefined
      ? []
      : { component: componentOf(reading), value, words: format(value) };
  });

/** @param {string} title @param {string} time @param {Part[]} parts @param {(value: number) => string} format @param {string} pick @returns {Tile[]} */
function gauge(title, time, parts, format, pick) {
  parts.sort((left, right) => (pick === "lowest" ? 1 : -1) * (left.value - right.value));
  const [first] = parts;
  if (!first) return [];
  const about = parts.length > 1 ? `${pick} of ${count(parts.length)}` : first.component;
  const { value } = first;
  return [
    {
      title,
      time,
      figure: format(value),
      about,
      parts,
      value,
      top: format === PERCENT ? 100 : undefined,
    },
  ];
}

/** @param {Readings} readings */
function storage(readings) {
  const { time, values } = readings.of("device_storage_used_bytes");
  /** @param {Reading} one */
  const keyOf = (one) => `${one.index} ${componentOf(one)}`;
  const sizes = new Map(
    readings.of("device_storage_total_bytes").values.map((one) => [keyOf(one), numberOf(one)]),
  );
  const parts = values.flatMap((one) => {
    const [used, size] = [numberOf(one), sizes.get(keyOf(one))];
    if (used === undefined || !size) return [];
    return {
      component: componentOf(one),
      value: (100 * used) / size,
      words: `${bytes(used)} of ${bytes(size)}`,
    };
  });
  return gauge("Storage", time, parts, PERCENT, "highest");
}

/** @param {Readings} readings @returns {Tile[]} */
function checks(readings) {
  return CHECKS.flatMap(([title, name, good, bad]) => {
    const { time, values } = readings.of(`device_${name}`);
    const parts = partsOf(values, (value) => (value ? good : bad)).sort(
      (left, right) => left.value - right.value,
    );
    const failed = parts.filter(({ value }) => !value).length;
    if (parts.length === 0) return [];
    const figure = `${count(parts.length - failed)} of ${count(parts.length)}`;
    return {
      title,
      time,
      parts,
      figure,
      about: failed ? `${count(failed)} ${bad}` : good,
      tone: failed ? "bad" : "good",
    };
  });
}

/** @param {Readings} readings @returns {Tile[]} */
function powerSource(readings) {
  const { time, values } = readings.of("device_on_battery");
  const isOnBattery = values.some((one) => numberOf(one));
  if (partsOf(values, String).length === 0) return [];
  return [
    {
      title: "Runs on",
      time,
      parts: [],
      about: "",
      figure: isOnBattery ? "Battery" : "Mains",
      tone: isOnBattery ? "bad" : "good",
    },
  ];
}

/** @param {Port[]} ports @returns {Tile[]} */
function traffic(ports) {
  const counted = ports.filter((port) => port.in !== undefined);
  const time = counted[0]?.time;
  if (!time) return [];
  const value = sum(counted.map((port) => port.in ?? 0));
  return [
    { title: "Traffic in", time, figure: bitRate(value), about: "of all ports", parts: [], value },
  ];
}

/** @param {Readings} readings @param {Port[]} ports */
export function tilesOf(readings, ports) {
  const gauges = GAUGES.flatMap(([title, name, format, pick]) => {
    const own = readings.of(`device_${name}`);
    // A host that only the set `host-resources` polls has no profile.
    const { time, values } =
      title === "CPU" && own.values.length === 0 ? readings.of("hrProcessorLoad") : own;
    return gauge(title, time, partsOf(values, format), format, pick);
  });
  return [
    ...gauges,
    ...storage(readings),
    ...traffic(ports),
    ...powerSource(readings),
    ...checks(readings),
  ];
}

/** @param {Tile} tile @param {Trends} trends */
export function tileView({ title, figure, about, parts, value, top, tone = "" }, trends) {
  const list = h(
    "dl",
    {},
    parts
      .slice(0, MOST_PARTS)
      .map(({ component, words }) => h("div", {}, h("dt", {}, component), h("dd", {}, words))),
    parts.length > MOST_PARTS &&
      muted(`and ${count(parts.length - MOST_PARTS)} more, under All values`),
  );
  return h(
    "section",
    { class: "card tile", "aria-label": title, "data-key": title },
    h("h2", {}, title),
    h("p", { class: `figure ${tone}` }, figure),
    value !== undefined && trends.line(title, top),
    parts.length > 1
      ? h("details", { class: "small" }, h("summary", {}, about), list)
      : aside(about),
  );
}
