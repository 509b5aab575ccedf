// A module's parameters: their schema, their defaults, and durations.

/** @typedef {Record<string, Record<string, unknown>>} Rules */

/** @type {[number, RegExp][]} */
const UNITS = [
  [604800, /^(w|weeks?)$/i],
  [86400, /^(d|days?)$/i],
  [3600, /^(h|hrs?|hours?)$/i],
  // Elsewhere a capital M is a month.
  [60, /^m$/],
  [60, /^(mins?|minutes?)$/i],
  [1, /^(s|secs?|seconds?)$/i],
  [1e-3, /^(ms|msec|milliseconds?)$/i],
  [1e-6, /^(us|µs|usec|microseconds?)$/i],
];

/** @param {Rules} rules */
export function schema(rules) {
  const properties = Object.entries(rules).map(([key, rule]) => {
    const shown = { ...rule, default: rule.default ?? undefined };
    const duration = { type: "string", examples: ["500ms", "5m", "1h30m"] };
    return [key, rule.type === "duration" ? { ...shown, ...duration } : shown];
  });
  return JSON.stringify({
    type: "object",
    properties: Object.fromEntries(properties),
    required: Object.keys(rules).filter((key) => !("default" in rules[key])),
    additionalProperties: false,
  });
}

/**
 * The collector has checked them against the schema.
 * @param {Rules} rules
 * @param {string} json
 */
export function parse(rules, json) {
  const params = JSON.parse(json, keepDigits);
  for (const [key, rule] of Object.entries(rules)) {
    const value = Object.hasOwn(params, key) ? params[key] : rule.default;
    params[key] =
      rule.type === "duration" && typeof value === "string" ? seconds(key, value) : value;
  }
  return params;
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, { source = "" } = {}) {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
}

/**
 * @param {string} key
 * @param {string} text
 */
function seconds(key, text) {
  let total = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?)\s*([a-zµ]+)/gi, (_, number, unit) => {
    total += Number(number) * (UNITS.find(([, names]) => names.test(unit))?.[0] ?? NaN);
    return "";
  });
  if (rest.trim() || rest === text || Number.isNaN(total)) {
    throw new Error(`${key}: "${text}" is not a duration such as "500ms", "5m" or "1h30m"`);
  }
  return total;
}
