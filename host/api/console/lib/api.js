// Calls to the collector.

import { parseJson, toJson } from "./json.js";
import { session } from "./session.js";

/**
 * @import { Fault } from "./types.js"
 * @typedef {Record<string, string | number | boolean | undefined>} Query
 * @typedef {{ query?: Query, body?: unknown, headers?: Record<string, string>,
 *   signal?: AbortSignal }} Options
 */

/** Long, since the first list of modules waits until the collector has compiled them all. */
const READ_TIMEOUT_MS = 120_000;
const GATEWAY_FAILURES = [502, 504];

/** Tells of `reached`, `unreachable`, `refused` (the token) and `changed` (by this console). */
export const hostEvents = new EventTarget();

/** @param {string} name */
export const announce = (name) => hostEvents.dispatchEvent(new Event(name));

export class ApiError extends Error {
  /**
   * @param {number} status 0 if the collector gave no answer
   * @param {{ detail?: string, errors?: Fault[], errors_omitted?: number }} problem
   */
  constructor(status, problem) {
    super(problem.detail ?? `The collector answered with status ${status}.`);
    this.status = status;
    this.faults = problem.errors ?? [];
    this.omitted = problem.errors_omitted ?? 0;
  }
}

function unreachable() {
  announce("unreachable");
  return new ApiError(0, { detail: "The collector cannot be reached." });
}

/** Leaves out what is empty or false. @param {string} path @param {Query} query */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(
    ([, value]) => value !== undefined && value !== "" && value !== false,
  );
  const pairs = given.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

/** @param {string} collection @param {string} name */
export const pathOf = (collection, name) => `/v1/${collection}/${encodeURIComponent(name)}`;

/**
 * Gives a successful response with its body unread.
 * @param {string} method @param {string} path @param {Options} options
 */
export async function send(method, path, { query = {}, body, headers, signal }) {
  const { token } = session;
  // No header can hold such text, so fetch would fail as if the collector were down.
  if (/[^ -~]/.test(token)) throw new ApiError(401, {});
  const response = await fetch(withQuery(path, query), {
    method,
    headers: { ...headers, Authorization: `Bearer ${token}` },
    body: body === undefined || body instanceof Blob ? body : toJson(body),
    cache: "no-store",
    signal,
  }).catch((error) => {
    throw error.name === "AbortError" ? error : unreachable();
  });
  if (GATEWAY_FAILURES.includes(response.status)) throw unreachable();
  announce("reached");
  if (response.ok) return response;
  if (response.status === 401 && token === session.token) announce("refused");
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

/** @param {Response} response */
async function readBody(response) {
  return parseJson(await response.text().catch(() => Promise.reject(unreachable())));
}

/** @param {string} path @param {Query} [query] */
export async function getTagged(path, query, timeoutMs = READ_TIMEOUT_MS) {
  const response = await send("GET", path, { query, signal: AbortSignal.timeout(timeoutMs) });
  return { data: await readBody(response), etag: response.headers.get("ETag") ?? "" };
}

/** @param {string} path @param {Query} [query] */
export const get = async (path, query) => (await getTagged(path, query)).data;

/** For a reply whose integers are text, which is much quicker to read. @param {string} path @param {Query} query */
export async function getLarge(path, query) {
  const response = await send("GET", path, { query, signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  return response.json().catch(() => Promise.reject(unreachable()));
}

/** @param {"POST" | "PUT" | "DELETE"} method @param {string} path @param {Options} [options] */
export async function write(method, path, options = {}) {
  const data = await readBody(await send(method, path, options));
  if (!options.query?.["dry-run"]) announce("changed");
  return data;
}

/** The tag that changes with every revision. A page has the same one as the whole document. */
export const configTag = async () => (await getTagged("/v1/outputs", { limit: 1 })).etag;
