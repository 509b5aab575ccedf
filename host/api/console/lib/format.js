// Numbers and times for people.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const FRACTION = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** @param {number | bigint} number */
export const count = (number) => WHOLE.format(number);

/** Enough digits to tell a small number from 0. @param {number} number */
export const fraction = (number) => (Math.abs(number) < 1 ? SMALL : FRACTION).format(number);

/** @param {number} number */
export const short = (number) => (number < 1 ? FRACTION : SHORT).format(number);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Never rounds a part up to the whole. @param {number} part @param {number} whole */
export const percent = (part, whole) =>
  whole > 0 ? `${Math.floor((1000 * part) / whole) / 10}%` : "–";

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} rate bits a second */
export function bitRate(rate) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, rate)) / 3));
  const unit = ["", "k", "M", "G", "T"][power];
  return `${Number((rate / 1000 ** power).toPrecision(3))} ${unit}bit/s`;
}

/** Whether a text has each word of a search, in any letter case. @param {string} search */
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800)
    return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  return `${count(Math.floor(seconds / 86_400))} days`;
}

/** @param {number | undefined} ms */
export function milliseconds(ms) {
  if (ms === undefined) return "–";
  return `${ms < 10 ? ms.toFixed(ms < 1 ? 2 : 1) : count(Math.round(ms))} ms`;
}

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** In the browser's time zone. @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/** In the browser's time zone. @param {string} time */
export function dateTime(time) {
  const date = new Date(time);
  return `${[date.getFullYear(), date.getMonth() + 1, date.getDate()].map(twoDigits).join("-")} ${clock(time)}`;
}

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 2 ? "just now" : `${span(seconds)} ago`;
}

/** Makes `max-rate` into `Max rate`. @param {string} key */
export const sentenceCase = (key) =>
  key.charAt(0).toUpperCase() + key.slice(1).replace(/[-_]/g, " ");

/** Makes `trap-monitors` into `trap monitor`. @param {string} kind */
export const nounOf = (kind) =>
  kind === "alarms" ? "alarm rule" : kind.slice(0, -1).replace("-", " ");

/** The first few of a long list. @param {string[]} items */
export function some(items, most = 3) {
  const rest = items.length - most;
  return items.slice(0, most).join(", ") + (rest > 0 ? ` and ${count(rest)} more` : "");
}

/** @type {Record<string, string>} */
const UNITS = { By: "bytes", "By/s": "bytes/s", Cel: "°C", "{rev}/min": "rpm" };

/** As people write it. @param {string} unit as UCUM does */
export const unitName = (unit) => (Object.hasOwn(UNITS, unit) ? UNITS[unit] : unit);
