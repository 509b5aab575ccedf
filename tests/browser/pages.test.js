// What holds for every page.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, dialog, goTo, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { sendTrap } from "./support/net-snmp.js";
import { eventually } from "./support/process.js";
import { startSwitch } from "./support/switch.js";

/** Each with a text that it has once it is filled. */
const PAGES = {
  "": "Ledger",
  agents: "edge",
  "agents?name=edge": "Et7",
  "agents?name=edge&view=values": "ifOperStatus",
  senders: "No unlisted senders",
  alarms: "is down",
  tail: "Live",
  recent: "linkDown",
  mibs: "mib-2",
  "mib-files": "No uploads yet",
  sources: "No sources yet",
  monitors: "interfaces-status",
  "trap-monitors": "traps-link-down",
  "alarm-rules": "port-down",
  schedules: "interfaces-often",
  credentials: "lab",
  outputs: "prometheus",
  backlogs: "On disk",
  modules: "deadband",
  "modules?name=rate": "Parameters",
  profiles: "apc-ups",
  history: "In effect",
  tokens: "grafana",
};
const CONTROLS = "a[href], button, input, select, summary";

test("every page fits a phone, and its controls have names and take the keyboard", async (t) => {
  const { address } = await startSwitch(t, { name: "edge", ports: 7 });
  const host = await startHost(t, {
    ...LAB,
    agents: { edge: { address, credential: "lab" } },
    outputs: { prometheus: { type: "scrape" }, log: { type: "file", path: "log" } },
  });
  await host.call("POST", "/v1/sets/enable?sets=traps,interfaces,alarms");
  await host.call("POST", "/v1/tokens", { name: "grafana", role: "read" });
  await sendTrap(t, host.traps, "1.3.6.1.2.1.2.2.1.1.7", "i", "7");
  await signedIn(host, async (page) => {
    await page.setViewportSize({ width: 360, height: 740 });
    const main = page.locator("main");
    for (const [path, text] of Object.entries(PAGES)) {
      await page.goto(`${host.url}/#/${path}`);
      await main.getByText(text).first().waitFor({ state: "attached" });
      const width = await page.locator("html").evaluate((html) => html.scrollWidth);
      assert.equal(width, 360, `${path} is too wide`);
      assert.doesNotMatch(
        await main.ariaSnapshot(),
        /- (button|link|textbox|searchbox|combobox|checkbox)( \[.*\])?:?$/m,
        `${path} has a control with no name`,
      );

      // A tree is one stop, and the arrows move in it.
      const stops = main.locator(`:is(${CONTROLS}):not([role=tree] *):visible`);
      const unreachable = await stops.evaluateAll((all) =>
        all.filter((one) => one.tabIndex < 0).map((one) => one.outerHTML),
      );
      assert.deepEqual(unreachable, [], path);
      await main.focus();
      await page.keyboard.press("Tab");
      assert.equal(await stops.first().and(page.locator(":focus-visible")).count(), 1, path);
    }

    for (const path of ["agents", "sources", "monitors", "alarm-rules", "outputs", "tokens"]) {
      await page.goto(`${host.url}/#/${path}`);
      const add = main.getByRole("button", { name: /^(Add|Create) /, exact: true }).first();
      await eventually(async () => (await page.title()).toLowerCase().startsWith(path.slice(0, 5)));
      await add.press("Enter");
      await page.locator("dialog input:focus").waitFor();
      await sees(page, "Cancel");
      await page.keyboard.press("Escape");
      await add.and(page.locator(":focus")).waitFor();
    }
  });
});

test("a new collector is asked for its modules early, and a late form opens over no other page", async (t) => {
  const host = await startHost(t);
  await signedIn(host, async (page) => {
    await sees(page, "First steps");
    const early = page.waitForResponse("**/v1/modules");
    await page.reload();
    await early;

    /** @type {() => void} */
    let release = () => {};
    const released = new Promise((resolve) => (release = () => resolve(undefined)));
    await page.route("**/v1/modules", (route) => released.then(() => route.continue()));
    await button(page, "Add an output").click();
    await sees(page, "Getting the form ready");
    await goTo(page, "Credentials");
    release();
    // The button does nothing while the other form is on its way.
    await eventually(async () => {
      await button(page, "Add credential").dispatchEvent("click");
      return page.getByRole("dialog").count();
    });
    assert.equal(await dialog(page, "New output").count(), 0);
  });
});
