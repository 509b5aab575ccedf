// Scans and inventories, and the backlogs of outputs.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { sendTrap } from "./support/net-snmp.js";
import { eventually } from "./support/process.js";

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
