// The pages that follow the host: the tail, the modules, and lists that refresh.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { freePort, sendTrap, startSnmpd } from "./support/net-snmp.js";

const TRAPS = { ...LAB, "trap-monitors": { all: {} } };
const IF_HC_IN_OCTETS = "1.3.6.1.2.1.31.1.1.1.6.1";

/** @param {string} name */
const builtIn = (name) =>
  fileURLToPath(new URL(`../../filters/dist/${name}.wasm`, import.meta.url));

test("the tail keeps every digit, pauses, filters and bounds its rows in a flood", async (t) => {
  const host = await startHost(t, TRAPS);
  await signedIn(host, async (page) => {
    await goTo(page, "Live tail");
    await sees(page, /^Live$/);
    await button(page, "Pause").click();
    await sendTrap(t, host.traps, IF_HC_IN_OCTETS, "C", "18446744073709551615");
    await sees(page, "1 waiting");
    const rows = page.locator("tbody tr");
    assert.equal(await rows.count(), 0);
    await button(page, "Resume").click();
    await sees(page, "ifHCInOctets.1 = 18446744073709551615");

    host.command("simulate", "traps", "--to", host.traps, "--rate", "3000", "--seconds", "30");
    await sees(page, /^([3-9]|\d\d),\d{3} records · [\d,]+ not shown/);
    await rows.nth(299).waitFor();
    assert.equal(await rows.count(), 300);
    await field(page, "Kind").selectOption("value");
    await sees(page, "Waiting for records");
  });
});

test("the tail shows counts and rates, finds what it shows, and keeps its rows", async (t) => {
  const folding = { use: "batching-limit", params: { max: 1, per: "3s", mode: "batch" } };
  const host = await startHost(t, {
    ...LAB,
    agents: { box: { address: await startSnmpd(t), credential: "lab" } },
    schedules: { often: { every: "500ms" } },
    "trap-monitors": { all: { filters: [folding] } },
  });
  await signedIn(host, async (page) => {
    await goTo(page, "Live tail");
    await sees(page, /^Live$/);
    await Promise.all([1, 2, 3, 4].map(() => sendTrap(t, host.traps, IF_HC_IN_OCTETS, "C", "5")));
    await sees(page, /^count \d$/);
    await host.apply({
      monitors: { packets: { get: ["ifInOctets.1"], on: ["often"], filters: ["rate"] } },
    });
    await sees(page, /^[\d.]+ \(rate\)$/);

    const trap = page.getByRole("row").filter({ hasText: "linkDown" }).first();
    await page.getByRole("searchbox").fill("ifInOctets.1 = ");
    await trap.waitFor({ state: "hidden" });
    await sees(page, "(rate)");
    await page.getByRole("searchbox").fill("ifHCInOctets.1 = 5");
    await trap.waitFor();
    await field(page, "Monitor").fill("pack*");
    await sees(page, "Waiting for records");
    await field(page, "Monitor").fill("a?l");
    await trap.waitFor();
  });
});

test("a module's name follows its file, and a live one is replaced only after a question", async (t) => {
  const host = await startHost(t);
  await signedIn(host, async (page) => {
    await goTo(page, "Modules");
    await button(page, "Upload a module").click();
    for (const name of ["monotone", "reachable"]) {
      await page.getByLabel("Choose a .wasm file").setInputFiles(builtIn(name));
      assert.equal(await field(page, "Name").inputValue(), name);
    }
    await button(page, "Deploy").click();
    await button(dialog(page, "Replace reachable?"), "Cancel").click();
    assert.equal((await host.get("/v1/modules/reachable")).built_in, true);
  });
});

test("an agent is polled again once its address is mended", async (t) => {
  const address = await startSnmpd(t, "sysName rack-7");
  const host = await startHost(t, {
    ...LAB,
    agents: { box: { address: `127.0.0.1:${await freePort()}`, credential: "lab" } },
    monitors: { names: { get: ["sysName"], on: ["start"], timeout: "300ms", retries: 1 } },
  });
  await signedIn(host, async (page) => {
    await goTo(page, "Agents");
    await page.getByRole("row", { name: /^box Down/ }).waitFor();
    await button(page, "Edit box").click();
    await field(page, "Address").fill(address);
    await save(dialog(page, "Edit agent box"));
    await page.getByRole("row", { name: /^box Up/ }).waitFor();
  });
});

test("a new deploy begins the comparison anew, and promotion takes only the shadow that was shown", async (t) => {
  const [host, address] = await Promise.all([startHost(t, LAB), startSnmpd(t)]);
  /** @param {string} file @param {boolean} shadow */
  async function deploy(file, shadow) {
    const headers = { Authorization: `Bearer ${host.token}` };
    const request = { method: "PUT", headers, body: await readFile(builtIn(file)) };
    assert((await fetch(`${host.url}/v1/modules/mine?shadow=${shadow}`, request)).ok);
  }
  await deploy("monotone", false);
  await deploy("reachable", true);
  await host.apply({
    agents: { box: { address, credential: "lab" } },
    schedules: { often: { every: "200ms" } },
    monitors: { names: { get: ["sysName"], on: ["often"], filters: ["mine"] } },
  });
  await signedIn(host, async (page) => {
    await goTo(page, "Modules");
    await page.getByRole("link", { name: "mine" }).click();
    await sees(page, "The versions differ on");
    await deploy("reachable", false);
    await sees(page, "Both versions agree on all");

    await button(page, "Promote").click();
    await deploy("state-change", true);
    await button(dialog(page, "Promote"), "Promote").click();
    await dialog(page, "Promote").getByRole("alert").waitFor();
    assert.equal((await host.get("/v1/modules/mine")).description.name, "reachable");
  });
});

test("the console says when the collector is away, and the tail goes on after it", async (t) => {
  const address = await startSnmpd(t, "sysName rack-7");
  const host = await startHost(t, {
    ...LAB,
    agents: { box: { address, credential: "lab" } },
    schedules: { often: { every: "300ms" } },
    monitors: { names: { get: ["sysName"], on: ["often"] } },
  });
  await signedIn(host, async (page) => {
    await goTo(page, "Live tail");
    await sees(page, "rack-7");
    await host.stop();
    await sees(page, "The collector cannot be reached");
    await sees(page, "Reconnecting");
    await button(page, "Clear").click();
    await sees(page, "Waiting for records");
    host.startAgain();
    await sees(page, "rack-7");
    assert.equal(await page.getByText("The collector cannot be reached").count(), 0);
  });
});

test("a list that refreshes keeps the focus where it is", async (t) => {
  const host = await startHost(t, { schedules: { late: { every: "1m" } } });
  await signedIn(host, async (page) => {
    await goTo(page, "Schedules");
    await button(page, "Edit late").focus();
    await host.apply({ schedules: { early: { every: "2m" } } });
    await button(page, "Edit early").waitFor();
    await page.keyboard.press("Enter");
    await dialog(page, "Edit schedule late").waitFor();
  });
});

test("a module is uploaded, shadowed, promoted, rolled back and removed", async (t) => {
  const [host, address] = await Promise.all([startHost(t, LAB), startSnmpd(t)]);
  const inUse = async () => (await host.get("/v1/modules/mine")).description.name;
  await signedIn(host, async (page) => {
    /** @param {string} label */
    async function confirm(label) {
      await button(page, label).click();
      await button(dialog(page, label), label).click();
      await dialog(page, label).waitFor({ state: "detached" });
    }
    await goTo(page, "Modules");
    await button(page, "Upload a module").click();
    await page.getByLabel("Choose a .wasm file").setInputFiles(builtIn("monotone"));
    await field(page, "Name").fill("mine");
    await button(page, "Deploy").click();
    await sees(page, "Version in use");
    await host.apply({
      agents: { box: { address, credential: "lab" } },
      schedules: { often: { every: "200ms" } },
      monitors: { names: { get: ["sysName"], on: ["often"], filters: ["mine"] } },
    });

    await button(page, "Upload a new version").click();
    await page.getByLabel("Choose a .wasm file").setInputFiles(builtIn("reachable"));
    await field(page, "Run it as a shadow first").check();
    await button(page, "Deploy").click();
    await sees(page, "The versions differ on");
    await sees(page, "drops it");
    assert.equal(await inUse(), "monotone");

    await confirm("Promote");
    await sees(page, "Earlier versions");
    assert.equal(await inUse(), "reachable");
    await confirm("Roll back");
    assert.equal(await inUse(), "monotone");

    await host.call("DELETE", "/v1/monitors/names");
    await confirm("Remove");
    await page.getByRole("link", { name: "monotone" }).waitFor();
    assert.equal(await page.getByRole("link", { name: "mine" }).count(), 0);
  });
});
