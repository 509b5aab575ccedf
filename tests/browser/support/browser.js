// Chromium, and the steps that many tests take in it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { PATIENCE_MS } from "./process.js";

/**
 * @import { Locator, Page } from "playwright-core"
 */

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
assert(executablePath, "chromium is not on PATH");
const browser = await chromium.launch({
  executablePath,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});
after(() => browser.close());

/** Chromium logs each refusal of the API, and tests cause those on purpose. */
const REFUSED_CALL = /^Failed to load resource: .* at http:\/\/[^/]+\/v1\//;

/**
 * Runs steps in a fresh profile. Any script error, policy violation or alert box fails the test.
 * @param {string} url @param {(page: Page) => Promise<void>} steps
 */
export async function browse(url, steps) {
  const context = await browser.newContext({ viewport: { width: 1366, height: 900 } });
  context.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const errors = [];
  context.on("weberror", (error) => errors.push(String(error.error().stack)));
  context.on("dialog", (box) => {
    errors.push(`a script opened a box: ${box.message()}`);
    void box.dismiss();
  });
  context.on("console", (message) => {
    const line = `${message.text()} at ${message.location().url}`;
    if (message.type() === "error" && !REFUSED_CALL.test(line)) errors.push(line);
  });
  try {
    const page = await context.newPage();
    await page.goto(url);
    await steps(page);
  } finally {
    await context.close();
    assert.deepEqual(errors, []);
  }
}

/** @param {{ url: string, token: string }} host @param {(page: Page) => Promise<void>} steps */
export const signedIn = ({ url, token }, steps) => browse(`${url}/#token=${token}`, steps);

/** @param {Page | Locator} scope @param {string | RegExp} name */
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** @param {Page | Locator} scope @param {string} label */
export const field = (scope, label) =>
  scope.getByLabel(label, { exact: true }).filter({ visible: true });

/** @param {Page} page @param {string} title */
export const dialog = (page, title) => page.getByRole("dialog", { name: title });

/** @param {Page | Locator} scope @param {string | RegExp} text */
export const sees = (scope, text) =>
  scope.getByText(text).filter({ visible: true }).first().waitFor();

/** @param {Page} page @param {string} title of a page in the sidebar */
export async function goTo(page, title) {
  await page
    .getByRole("navigation", { name: "Pages" })
    .getByRole("link", { name: new RegExp(`^${title}`) })
    .click();
  await page.getByRole("heading", { name: title, level: 1 }).waitFor();
}

/** Takes an editor through its review. @param {Locator} editor */
export async function save(editor) {
  await button(editor, "Review changes").click();
  await button(editor, "Apply").click();
  await editor.waitFor({ state: "detached" });
}

/** @param {string} name @param {string} text @param {BufferEncoding} [encoding] */
export const textFile = (name, text, encoding) => ({
  name,
  mimeType: "text/plain",
  buffer: Buffer.from(text, encoding),
});
