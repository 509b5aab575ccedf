// Scans and inventories, and the backlogs of outputs.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { sendTrap } from "./support/net-snmp.js";
import { eventually } from "./support/process.js";
import { startSwitch } from "./support/switch.js";

/** Gives its URL. @param {import("node:test").TestContext} t @param {import("node:http").RequestListener} answer */
async function serve(t, answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return `http://127.0.0.1:${port}/`;
}

test("a source is added, is held when its list shrinks, and is approved", async (t) => {
  let targets = Array.from({ length: 15 }, (_, n) => `127.1.0.${n + 1}`);
  const url = await serve(t, (_request, response) => response.end(JSON.stringify([{ targets }])));
  const host = await startHost(t, LAB);
  await signedIn(host, async (page) => {
    await goTo(page, "Sources");
    await button(page, "Add source").click();
    await field(page, "Name").fill("list");
    await field(page, "Type").selectOption("http-sd");
    await field(page, "URL").fill(url);
    await field(page, "Credentials to try").fill("lab");
    await save(dialog(page, "New source"));
    await sees(page, "15 found");

    targets = targets.slice(0, 2);
    await button(page, "Run list").click();
    await page.getByRole("link", { name: "Sources 1 held" }).waitFor();
    await button(page, "Approve list").click();
    assert.equal((await host.get("/v1/agents")).total, 15);
    await button(dialog(page, "Let list remove 13 agents?"), "Approve").click();
    await sees(page, "13 deleted");
    assert.equal((await host.get("/v1/agents")).total, 2);
  });
});

test("a failing output shows its backlog, which moves to another at a phone's width", async (t) => {
  const url = await serve(t, (_request, response) => response.writeHead(503).end());
  const host = await startHost(t, {
    ...LAB,
    "trap-monitors": { all: {} },
    outputs: { web: { type: "http", url, alerts: false } },
  });
  await sendTrap(t, host.traps);
  await signedIn(host, async (page) => {
    await goTo(page, "Outputs");
    await sees(page, "Failing");
    await sees(page, /^1 waiting/);
    await sees(page, /503/);
    await page.getByRole("link", { name: "Outputs 1 failing" }).waitFor();
    await host.apply({ outputs: { log: { type: "file", path: "log", alerts: false } } });

    await page.setViewportSize({ width: 360, height: 740 });
    const place = await button(page, "Delete web").boundingBox();
    assert(place && place.x >= 0 && place.x + place.width <= 360, "the action is out of sight");
    await button(page, "Delete web").click();
    await button(dialog(page, "Delete output web"), "Delete").click();
    await page.getByRole("link", { name: "Backlogs" }).click();
    await sees(page, "Orphaned");
    await button(page, "Move web").click();
    await button(dialog(page, "Move the backlog"), "Move").click();
    await sees(page, "Moved 1 record.");
    await eventually(async () => (await host.get("/v1/status")).outputs[0].written_records === 1);
  });
});

test("rejected records are sent again or discarded, and so are those that wait", async (t) => {
  let refused = /odd/;
  let taken = "";
  const url = await serve(t, async (request, response) => {
    const body = await text(request);
    if (!refused.test(body)) taken += body;
    response.writeHead(refused.test(body) ? 400 : 200).end();
  });
  const host = await startHost(t, {
    ...LAB,
    "trap-monitors": { all: {} },
    outputs: { web: { type: "http", url, alerts: false } },
  });
  /** @param {string} alias */
  const send = (alias) => sendTrap(t, host.traps, "1.3.6.1.2.1.31.1.1.1.18.7", "s", alias);
  const backlog = async () => (await host.get("/v1/backlogs")).items[0];
  /** A record is set aside only if the consumer takes another meanwhile. @param {string} alias */
  async function reject(alias) {
    await send(alias);
    await send("plain");
    await eventually(async () => (await backlog()).rejected_records === 1);
  }
  await signedIn(host, async (page) => {
    await goTo(page, "Outputs");
    await page.getByRole("link", { name: "Backlogs" }).click();
    await reject("odd one");
    await button(page, "Discard rejected web").click();
    await sees(page, "This deletes 1 record,");
    await button(page.getByRole("dialog"), "Discard").click();
    await sees(page, "Discarded 1 record.");

    await reject("odd two");
    refused = /never/;
    await button(page, "Retry web").click();
    await sees(page, "Queued 1 record.");
    await eventually(() => taken.includes("odd two"));
    assert.doesNotMatch(taken, /odd one/);

    refused = /./;
    await send("first");
    await send("second");
    await sees(page, /^2 waiting/);
    await button(page, "Discard web").click();
    await button(page.getByRole("dialog"), "Discard").click();
    await sees(page, "Discarded 2 records.");
    assert.equal((await backlog()).queued_records, 0);
  });
});

test("a scan that is stopped adds nothing, nor does Only scan", async (t) => {
  const [host, { udpPort }] = await Promise.all([
    startHost(t),
    startSwitch(t, { name: "edge-7", ports: 1 }),
  ]);
  await signedIn(host, async (page) => {
    await button(page, "Discover devices").click();
    const scan = dialog(page, "Discover devices");
    await field(scan, "Networks").fill("127.0.0.1-200");
    await field(scan, "Community").fill("public");
    await scan.getByText("Advanced").click();
    await field(scan, "SNMP port").fill(udpPort);
    await field(scan, "Requests a second").fill("5");
    await field(scan, "Timeout").fill("500ms");
    await button(scan, "Scan and add").click();
    await sees(scan, /of 200 scanned · 1 answered/);
    await button(scan, "Stop").press("Enter");

    await field(scan, "Leave out").fill("127.0.0.2-200");
    await button(scan, "Only scan").click();
    await sees(scan, "A scan would add 1 agent.");
    await scan.getByRole("row", { name: /^edge-7 / }).waitFor();
    assert.equal((await host.get("/v1/status")).revision, 0);
    await button(scan, "Back").click();
    await button(scan, "Scan and add").click();
    await sees(scan, "Added 1 agent.");
  });
});
