// What an operator does on the first day, against net-snmp's agent.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { button, dialog, field, goTo, save, sees, signedIn, textFile } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { sendTrap, startSnmpd } from "./support/net-snmp.js";
import { eventually } from "./support/process.js";

const MIB = fileURLToPath(new URL("fixtures/TEST-MACHINE-MIB.txt", import.meta.url));

test("from an empty collector to records in the live tail", async (t) => {
  const [host, address] = await Promise.all([
    startHost(t),
    startSnmpd(t, "sysName rack-7", "createUser ops SHA-256 right-password", "rouser ops auth"),
  ]);
  await signedIn(host, async (page) => {
    await button(page, "Add a credential").click();
    const credential = dialog(page, "New credential");
    await field(credential, "Name").fill("lab");
    await field(credential, "SNMP version").selectOption("3");
    await field(credential, "User").fill("ops");
    await field(credential, "Protocol").first().selectOption("sha256");
    await field(credential, "Password").fill("wrong-password");
    await save(credential);

    await button(page, "Add an agent").click();
    const agent = dialog(page, "New agent");
    await field(agent, "Name").fill("box");
    await field(agent, "Address").fill(address);
    await save(agent);

    await goTo(page, "Agents");
    await button(page, "Check box").click();
    const check = dialog(page, "Check box");
    await sees(check, "The check failed");
    await sees(check, /password/i);
    await button(check, "Close").click();

    await goTo(page, "Credentials");
    await button(page, "Edit lab").click();
    await field(page, "Password").fill("right-password");
    await save(dialog(page, "Edit credential lab"));
    await goTo(page, "Agents");
    await button(page, "Check box").click();
    await sees(check, "The check succeeded");
    await sees(check, "rack-7");
    await button(check, "Close").click();

    await goTo(page, "MIB browser");
    await button(page, "Upload MIBs").click();
    await page.getByLabel("Choose MIB files").setInputFiles(MIB);
    await sees(page, "1 added");
    await button(page, "Close").click();

    const search = page.getByRole("searchbox");
    await search.fill("memory is fitted");
    await sees(page, "How much memory is fitted in the machine.");
    await search.press("ArrowDown");
    await page.keyboard.press("Space");
    await search.fill("testLoadName");
    await page.getByRole("treeitem", { name: "testLoadName" }).locator(".tick").click();
    await button(page, "Make a monitor").click();

    const schedule = dialog(page, "New schedule");
    await field(schedule, "Interval").fill("1s");
    await save(schedule);
    const monitor = dialog(page, "New monitor");
    await field(monitor, "Name").fill("machine");
    await save(monitor);
    assert.deepEqual(await host.get("/v1/monitors/machine"), {
      get: ["TEST-MACHINE-MIB::testMemoryTotal"],
      walk: ["TEST-MACHINE-MIB::testLoadName"],
      on: ["start", "regular"],
    });

    await goTo(page, "Live tail");
    await sees(page, /testMemoryTotal\.0 = \d+/);
    await sees(page, "testLoadName.2 = Load-5");

    await goTo(page, "Overview");
    await button(page, "Add an output").click();
    const output = dialog(page, "New output");
    await field(output, "Name").fill("log");
    await field(output, "File").fill("records.jsonl");
    await save(output);
    await sees(page, /^[1-9]\d* delivered/);
    assert.equal(await button(page, "Add an output").count(), 0);
  });
});

test("a device whose name is a script tag is shown as text", async (t) => {
  const name = "<script>alert(1)</script><img src=x onerror=alert(2)>";
  const address = await startSnmpd(t, `sysName ${name}`);
  const host = await startHost(t, {
    ...LAB,
    agents: { box: { address, credential: "lab", labels: { site: "left\u202eright" } } },
    schedules: { often: { every: "500ms" } },
    monitors: { names: { get: ["sysName"], on: ["often"] } },
  });
  await signedIn(host, async (page) => {
    async function seesItAsText(/** @type {import("playwright-core").Locator} */ scope) {
      await sees(scope, name);
      assert.equal(await scope.locator("script, img").count(), 0);
    }
    await goTo(page, "Agents");
    await sees(page, "left\\u202eright");
    await page.getByRole("link", { name: "box" }).click();
    await seesItAsText(page.getByRole("main"));
    await button(page, "Check").click();
    await seesItAsText(dialog(page, "Check box"));
    await page.keyboard.press("Escape");
    await goTo(page, "Live tail");
    await seesItAsText(page.getByRole("main"));
    await page.getByTitle("Show the whole record").first().click();
    await seesItAsText(dialog(page, "Record"));
  });
});

test("the MIB browser by keyboard, a trap monitor, and what a MIB lacks", async (t) => {
  const host = await startHost(t, LAB);
  await signedIn(host, async (page) => {
    await goTo(page, "MIB browser");
    await page.getByRole("treeitem", { name: "system", exact: true }).waitFor();
    await page.keyboard.press("/");
    for (const key of ["ArrowDown", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
    await page.getByRole("treeitem", { name: "sysDescr" }).waitFor();
    await page.keyboard.press("ArrowRight");
    await page.getByRole("heading", { name: "sysDescr" }).waitFor();
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "sysDescr");

    await page.getByRole("searchbox").fill("linkDown");
    await page.getByRole("treeitem", { name: "linkDown" }).press("Space");
    await button(page, "Make a trap monitor").click();
    await save(dialog(page, "New trap monitor"));
    assert.deepEqual(await host.get("/v1/trap-monitors/linkDown"), { trap: "IF-MIB::linkDown" });

    await page.getByRole("link", { name: "Files", exact: true }).click();
    await sees(page, "No uploads yet");
    await button(page, "Upload MIBs").click();
    const dataTransfer = await page.evaluateHandle((text) => {
      const dragged = new DataTransfer();
      dragged.items.add(new File([text], "leaf.my"));
      return dragged;
    }, "LEAF-MIB DEFINITIONS ::= BEGIN IMPORTS root FROM ROOT-MIB; leaf OBJECT IDENTIFIER ::= { root 1 } END");
    await page.getByText("Choose MIB files").dispatchEvent("drop", { dataTransfer });
    await sees(page, "Still missing: ROOT-MIB");
    await button(page, "Close").click();
    await button(page, "Remove LEAF-MIB").click();
    await button(page, "Remove").click();
    await sees(page, "No uploads yet");
  });
});

test("MIBs load beside a README and from Latin-1, and a cut search says so", async (t) => {
  const objects = Array.from(
    { length: 210 },
    (_, n) => `gauge${n} OBJECT IDENTIFIER ::= { plant ${n + 2} }`,
  );
  const mib = `PLANT-MIB DEFINITIONS ::= BEGIN
    IMPORTS enterprises, OBJECT-TYPE FROM SNMPv2-SMI;
    plant OBJECT IDENTIFIER ::= { enterprises 32473 }
    plantHeat OBJECT-TYPE SYNTAX INTEGER MAX-ACCESS read-only STATUS current
      DESCRIPTION "Wärme in °C" ::= { plant 1 }
    ${objects.join("\n")}
    END`;
  await signedIn(await startHost(t), async (page) => {
    await goTo(page, "MIB browser");
    await button(page, "Upload MIBs").click();
    await page
      .getByLabel("Choose MIB files")
      .setInputFiles([
        textFile("README", "Load these first."),
        textFile("notes.txt", "The DEFINITIONS are the vendor's."),
        textFile("plant.my", mib, "latin1"),
      ]);
    await sees(page, "1 added");
    await sees(page, "with no MIB module in them: README, notes.txt.");
    await button(page, "Close").click();
    await page.getByRole("searchbox").fill("plantHeat");
    await sees(page, "Wärme in °C");
    await page.getByRole("searchbox").fill("gauge");
    await sees(page, "Only the first 200 matches are shown");
  });
});

test("an unlisted sender becomes an agent in one click", async (t) => {
  const host = await startHost(t, LAB);
  await sendTrap(t, host.traps);
  await signedIn(host, async (page) => {
    await goTo(page, "Agents");
    await page.getByRole("link", { name: "Unlisted trap senders" }).click();
    await button(page, "Add as agent: 127.0.0.1").click();
    await sees(page, "No unlisted senders");
    const agent = await eventually(() => host.get("/v1/agents/127.0.0.1"));
    assert.equal(agent.credential, "lab");
  });
});

test("a CSV import names faults by line, and changes nothing before the review", async (t) => {
  const host = await startHost(t, LAB);
  const rows = Array.from(
    { length: 60 },
    (_, n) => `sw${100 + n};127.1.0.${n + 1};${n === 59 ? "core" : "edge"};hush`,
  );
  const csv = ["Name;IP address;Role;Community", ...rows].join("\n");
  await signedIn(host, async (page) => {
    await goTo(page, "Agents");
    await button(page, "Import CSV").click();
    const file = page.getByLabel("Choose a CSV file");
    await file.setInputFiles(textFile("agents.csv", csv.replace("127.1.0.2;", "no such address;")));
    await button(page, "Review changes").click();
    await sees(page, "line 3");

    await file.setInputFiles(textFile("agents.csv", csv));
    await button(page, "Review changes").click();
    await sees(page, /look like secrets: Community/i);
    assert.equal((await host.get("/v1/agents")).total, 0);
    await button(page, "Import 60 agents").click();

    await sees(page, "1–50 of 60");
    await button(page, "Next").click();
    await sees(page, "51–60 of 60");
    await page.getByRole("searchbox").fill("role=core");
    await sees(page, "1–1 of 1");
    await page.getByRole("link", { name: "sw159" }).click();
    await button(page, "Delete").click();
    await button(dialog(page, "Delete agent sw159"), "Delete").click();
    await sees(page, "1–50 of 59");
  });
});
