// An agent's page, and the way to it from an empty collector.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { sendTrap } from "./support/net-snmp.js";
import { eventually } from "./support/process.js";
import { PRIVATE_TABLE, startSwitch } from "./support/switch.js";

/** @import { Page } from "playwright-core" */

/** @param {Page} page @param {string} name */
const region = (page, name) => page.getByRole("region", { name, exact: true });

/** @param {Page} page @param {string} name */
async function openAgent(page, name) {
  await goTo(page, "Agents");
  await page.getByRole("link", { name, exact: true }).click();
}

/** @param {Page} page @param {string} name */
const firstPortIs = (page, name) =>
  eventually(
    async () => (await region(page, "Ports").locator("td").first().textContent()) === name,
  );

test("from an empty collector to a switch's ports and CPU, and to why a wrong community gives nothing", async (t) => {
  const [host, { address, udpPort }] = await Promise.all([
    startHost(t),
    startSwitch(t, { name: "edge-7", ports: 12 }),
  ]);
  await signedIn(host, async (page) => {
    await button(page, "Discover devices").click();
    const scan = dialog(page, "Discover devices");
    await field(scan, "Networks").fill("127.0.0.x");
    await field(scan, "Community").fill("public");
    await scan.getByText("Advanced").click();
    await field(scan, "SNMP port").fill(udpPort);
    await field(scan, "Timeout").fill("500ms");
    await button(scan, "Scan and add").click();
    await field(scan, "Networks").and(page.locator("[aria-invalid]")).fill("127.0.0.1");
    await button(scan, "Scan and add").click();
    await sees(scan, "Added 1 agent.");
    await button(scan, "Done").click();

    await button(page, "Turn on ready sets").click();
    await save(dialog(page, "Ready sets"));
    await button(page, "Add an output").click();
    await field(page, "Name").fill("prometheus");
    await field(page, "Type").selectOption("scrape");
    await save(dialog(page, "New output"));

    await openAgent(page, "edge-7");
    await sees(region(page, "CPU"), "37%");
    const ports = region(page, "Ports");
    await sees(ports.getByRole("row", { name: /^Et7 desk 7/ }), "Down");
    await sees(ports.getByRole("row", { name: /^Et10 / }), "Disabled");
    await sees(ports.getByRole("row", { name: /^Et5 / }), "19,946");
    await page.getByRole("row", { name: "Et1 core-1 Et48" }).waitFor();
    await button(page, "Poll now").click();
    await sees(page, /^Read \d+ values/);
    await sees(region(page, "Traffic in"), /^[\d.]+ Mbit\/s$/);

    await button(page, "Get or walk").click();
    const ask = dialog(page, "Ask edge-7");
    await field(ask, "Name or OID").fill("ifAlias");
    await page.keyboard.press("Enter");
    await sees(ask, "12 values");
    await field(ask, "Name or OID").fill("sysName, sysContact");
    await button(ask, "Get").click();
    await ask.getByRole("row", { name: "sysName.0 edge-7" }).waitFor();
    await sees(ask.locator(".notice.warn"), /sysContact|1\.1\.4\.0/);
    await button(ask, "Close").click();

    await host.apply({
      credentials: { typo: { version: "2c", community: "pubilc" } },
      agents: { mistyped: { address, credential: "typo" } },
    });
    await goTo(page, "Agents");
    await sees(page.getByRole("row", { name: /^mistyped Down/ }), /^No answer$/);
    await openAgent(page, "mistyped");
    await button(page, "Why no data?").click();
    await sees(dialog(page, "Explain mistyped").getByRole("alert"), /community/);
    await page.keyboard.press("Escape");
    await goTo(page, "Recent");
    await page.getByRole("searchbox").fill("mistyped timeout");
    await page
      .getByRole("row", { name: /mistyped.*unreachable/ })
      .first()
      .waitFor();
    await page.getByRole("searchbox").fill("no such words");
    await sees(page, "Nothing matches");
  });
});

test("5,000 ports sort and filter by keyboard, and any table shows as rows and columns", async (t) => {
  const { address } = await startSwitch(t, { name: "big", ports: 5000 });
  const host = await startHost(t, {
    ...LAB,
    agents: { big: { address, credential: "lab", "max-repetitions": 100 } },
    monitors: {
      ports: {
        walk: ["ifOperStatus", "ifInErrors"],
        "label-with": ["ifName", "ifAlias"],
        on: ["start"],
      },
      private: { walk: [PRIVATE_TABLE], on: ["start"] },
    },
  });
  await signedIn(host, async (page) => {
    await openAgent(page, "big");
    const ports = region(page, "Ports");
    await sees(ports, "1–50 of 5,000");
    await button(ports, "Errors").press("Enter");
    await firstPortIs(page, "Et5");
    await button(ports, "Port").press("Enter");
    await page.keyboard.press("Enter");
    await firstPortIs(page, "Et5000");
    assert.equal(await ports.locator("[aria-sort=descending]").textContent(), "Port");
    await page.keyboard.press("/");
    await page.keyboard.type("desk 4999");
    await firstPortIs(page, "Et4999");
    assert.equal(await ports.locator("tbody tr").count(), 1);

    await button(page, "All values").press("Enter");
    await page.getByRole("row", { name: "1.2 right 42" }).waitFor();
    await page.keyboard.press("/");
    await page.keyboard.type("Et4998");
    await page.getByRole("row", { name: /^4998 .*desk 4998.* down/ }).waitFor();
  });
});

test("markup in a sysName, an ifAlias, a trap or a profile shows as text on every page", async (t) => {
  /** @param {string} where */
  const markup = (where) => `<img src=x onerror=alert(1)><b>${where}</b>`;
  const { address } = await startSwitch(t, {
    name: markup("name"),
    ports: 7,
    alias: () => markup("alias"),
    neighbor: markup("neighbor"),
  });
  const host = await startHost(t, { ...LAB, agents: { box: { address, credential: "lab" } } });
  const profile = `about = "${markup("about")}"\nmatch = "any"\nlabels = { vendor = "${markup("vendor")}" }
    [sections.cpu]\nlabels = { component = "${markup("cpu")}" }
    read."1.3.6.1.2.1.25.3.3.1.2" = { name = "device_cpu_usage_percent" }
    [sections.info]
    read."1.3.6.1.2.1.1.2.0" = { name = "device_info", map = { "*" = 1 } }`;
  await host.call("POST", "/v1/profiles/mine", { files: { "odd.toml": profile } });
  await host.call("POST", "/v1/sets/enable?sets=interfaces");
  await host.apply({
    monitors: {
      own: { profiles: ["mine"], on: ["start"] },
      health: { profiles: ["standard"], on: ["start"] },
    },
  });
  await sendTrap(t, host.traps, "1.3.6.1.2.1.31.1.1.1.18.7", "s", markup("trap"));
  await signedIn(host, async (page) => {
    /** @param {string[]} places */
    async function showsAsText(...places) {
      for (const place of places) await sees(page, markup(place));
      assert.equal(await page.locator("main, dialog").locator("img, b").count(), 0);
    }
    await openAgent(page, "box");
    await showsAsText("name", "alias", "neighbor", "trap");
    await button(page, "All values").click();
    await showsAsText("cpu", "vendor", "alias");
    await button(page, "Get or walk").click();
    await field(page, "Name or OID").fill("system");
    await button(page, "Walk").click();
    await sees(dialog(page, "Ask box"), markup("name"));
    await showsAsText();
    await page.keyboard.press("Escape");
    await goTo(page, "Recent");
    await showsAsText("trap");
    await goTo(page, "Profiles");
    await showsAsText("about");
  });
});

test("an agent's page shows its own standing alarms, as text, until they clear", async (t) => {
  const host = await startHost(t, {
    ...LAB,
    agents: {
      box: { address: "127.0.0.1", credential: "lab" },
      other: { address: "127.1.0.1", credential: "lab" },
    },
    alarms: { noisy: { raise: { trap: "linkDown" }, message: "{ifAlias} is down" } },
  });
  await sendTrap(t, host.traps, "1.3.6.1.2.1.31.1.1.1.18.7", "s", "<b>uplink</b>");
  await signedIn(host, async (page) => {
    const alarm = page.getByRole("row", { name: "major noisy <b>uplink</b> is down" });
    await openAgent(page, "box");
    await alarm.waitFor();
    await goTo(page, "Alarms");
    await sees(page, "<b>uplink</b> is down");
    const asked = page.waitForResponse(/\/v1\/alarms\?agent=other/);
    await openAgent(page, "other");
    assert.equal((await (await asked).json()).total, 0);
    await openAgent(page, "box");
    await alarm.waitFor();
    await host.call("POST", "/v1/alarms/noisy/clear?agent=box");
    await alarm.waitFor({ state: "detached" });
  });
});

test("the first look shows traffic, and a healthy switch is explained without a fault", async (t) => {
  const { address } = await startSwitch(t, { name: "edge", ports: 3 });
  const host = await startHost(t, { ...LAB, outputs: { prometheus: { type: "scrape" } } });
  await host.call("POST", "/v1/sets/enable?sets=interfaces,devices");
  const never = { cron: "0 0 29 2 *" };
  await host.apply({ schedules: { "interfaces-often": never, "interfaces-seldom": never } });
  await host.apply({
    agents: { edge: { address, credential: "lab" } },
    outputs: { log: { type: "file", path: "log" } },
  });
  await eventually(async () => (await host.get("/v1/agents/edge/explain")).problems.length === 0);
  await signedIn(host, async (page) => {
    await openAgent(page, "edge");
    await sees(region(page, "Traffic in"), /^[\d.]+ Mbit\/s$/);
    await button(page, "Explain").click();
    const explanation = dialog(page, "Explain edge");
    await sees(explanation, "All is well.");
    await sees(explanation, /^computes .*device_/);
    assert.doesNotMatch(await explanation.innerText(), /[#`]/);
    await page.keyboard.press("Escape");

    await goTo(page, "Modules");
    await sees(page.getByRole("row", { name: /^formula / }), "In use");
    await page.getByRole("link", { name: "formula", exact: true }).click();
    await sees(page, /^devices$/);
    await page.getByRole("row", { name: /^value .* required$/ }).waitFor();
  });
});

test("a long walk goes on where it stopped, and masks a vendor's key", async (t) => {
  const tacacsKey = "1.3.6.1.4.1.1991.1.1.3.13.1.4";
  const more = [`${tacacsKey}.0|4|open sesame`];
  const { address } = await startSwitch(t, { name: "box", ports: 1200, more });
  const host = await startHost(t, { ...LAB, agents: { box: { address, credential: "lab" } } });
  await signedIn(host, async (page) => {
    await openAgent(page, "box");
    await button(page, "Get or walk").click();
    const ask = dialog(page, "Ask box");
    await field(ask, "Name or OID").fill("ifAlias");
    await button(ask, "Walk").click();
    await sees(ask, "The first 1,000 values; there are more.");
    await button(ask, "Walk on").press("Enter");
    await sees(ask, /^1,200 values$/);
    assert.equal(await button(ask, "Walk on").count(), 0);
    assert.equal(await ask.locator(":focus").count(), 1, "the focus has left the dialog");

    await field(ask, "Name or OID").fill("1.3.6.1.4.1.1991");
    await button(ask, "Walk").click();
    await sees(ask, "masked, as a secret");
    assert.doesNotMatch(await ask.innerText(), /sesame/);
  });
});

test("the page of an agent that is gone offers nothing to do with it", async (t) => {
  const agents = { box: { address: "127.0.0.1", credential: "lab" } };
  const host = await startHost(t, { ...LAB, agents });
  await signedIn(host, async (page) => {
    await openAgent(page, "box");
    await sees(page, "No monitor polls this agent");
    await host.call("DELETE", "/v1/agents/box");
    await sees(page, 'there is no agent "box"');
    await button(page, "Poll now").waitFor({ state: "hidden" });
    await host.apply({ agents });
    await button(page, "Poll now").waitFor();
  });
});
