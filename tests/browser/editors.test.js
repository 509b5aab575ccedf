import assert from "node:assert/strict";
import { test } from "node:test";

import { button, dialog, field, goTo, save, sees, signedIn } from "./support/browser.js";
import { LAB, startHost } from "./support/host.js";
import { startSnmpd } from "./support/net-snmp.js";

const MINUTE = { schedules: { minute: { every: "1m" } } };

test("of two editors, the second keeps its input and sees what the first changed", async (t) => {
  const host = await startHost(t, {
    ...MINUTE,
    monitors: { up: { get: ["sysUpTime"], on: ["minute"] } },
  });
  /** @param {import("playwright-core").Page} page @param {string} label @param {string} value */
  async function change(page, label, value) {
    await goTo(page, "Monitors");
    await button(page, "Edit up").click();
    await page.getByText("Advanced").click();
    await field(page, label).fill(value);
    return dialog(page, "Edit monitor up");
  }
  await signedIn(host, async (page) => {
    const editor = await change(page, "Retries", "7");
    await button(editor, "Review changes").click();
    await button(editor, "Apply").waitFor();
    await signedIn(host, async (other) => save(await change(other, "Timeout", "9s")));

    await button(editor, "Apply").click();
    await sees(editor, "Someone else has changed this monitor");
    assert.deepEqual(await editor.locator("ins").allTextContents(), ["9s"]);
    assert.equal((await host.get("/v1/monitors/up")).retries, undefined);
    await save(editor);
    const { retries, timeout } = await host.get("/v1/monitors/up");
    assert.deepEqual({ retries, timeout }, { retries: 7, timeout: "9s" });

    await button(page, "Add monitor").click();
    await field(page, "Name").fill("up");
    await field(page, "Single values to get").fill("sysName");
    await button(page, "Review changes").click();
    await sees(page, "Another monitor has this name");
  });
});

test("an entry that is opened and not edited comes back the same, whatever keys it has", async (t) => {
  const shared = { priority: 2, read: { ifSpeed: { as: "number", missing: ["-1"] } } };
  const entries = {
    credentials: {
      ...LAB.credentials,
      core: {
        version: "3",
        user: "ops",
        context: "c",
        auth: { protocol: "sha256", password: "secret-one" },
        privacy: { protocol: "aes256c", password: "secret-two" },
      },
      keyed: {
        version: "3",
        user: "ops",
        auth: { protocol: "md5", key: "0a".repeat(16) },
        privacy: { protocol: "aes128", key: "0b".repeat(16) },
      },
    },
    sources: {
      lan: {
        type: "scan",
        networks: ["127.1.0.0/30"],
        exclude: ["127.1.0.2"],
        credentials: ["lab"],
        port: 1161,
        rate: 5,
        labels: { a: "b" },
        enabled: false,
      },
      inventory: {
        type: "netbox",
        url: "http://127.0.0.1:9/",
        token: "hush",
        filter: { status: "active", site: ["a", "b"], cf_on: true },
        objects: ["devices"],
        "prefer-ipv6": true,
        credentials: ["lab", "core"],
        every: "1d",
        enabled: false,
      },
    },
    schedules: {
      ...MINUTE.schedules,
      office: {
        cron: "0 9 * * *",
        timezone: "Europe/Berlin",
        event: "morning",
        window: { days: "mon-fri", from: "08:00", to: "18:00" },
      },
    },
    monitors: {
      computed: {
        enabled: false,
        walk: ["ifInOctets", "ifMtu", "ifDescr", "ifSpeed"],
        on: ["minute"],
        read: {
          ifSpeed: "unsigned",
          ifMtu: {
            name: "mtu",
            scale: 0.1,
            offset: 2,
            unit: "By",
            map: { 1: 1, 2: "2", "*": "x" },
            help: "h",
          },
          ifDescr: {
            extract: "(a)",
            replace: "$1b",
            "or-extract": [{ extract: "(c)" }],
            enum: { 1: "up" },
            metric: "info",
          },
        },
        "label-with": [
          { oid: "ifName", as: "_n", live: true, read: { extract: "(.)" } },
          { oid: "ifAlias", first: {} },
          { oid: "ifType", index: "1" },
        ],
        labels: { component: ["{_n}", "Port {index}"], vendor: "Acme" },
        where: { ifType: { via: ["ifIndex"], is: ["6"], not: ["7"], matches: ["x"], read: {} } },
        "where-any": [{ ifMtu: ["1500"] }, { ifName: { not: ["lo"] } }],
        except: [{ ifAdminStatus: ["down"] }],
        "index-labels": [{ as: "port", enum: { 1: "first" } }],
        "pad-index": true,
        transforms: [
          { use: "rate", params: { only: ["ifInOctets"], keep: true } },
          { use: "formula", params: { name: "bits", value: "ifInOctets_rate * 8" } },
        ],
      },
      all: {
        ...shared,
        select: { role: "none" },
        get: ["sysName"],
        walk: ["ifOperStatus"],
        on: ["start", "morning"],
        match: { "sys-object-id": ["enterprises.9"], "sys-descr": " x ", has: ["ifTable"] },
        "label-with": ["ifName", { oid: "ifDescr", as: "d", via: ["ifIndex"], parts: [1] }],
        where: { ifType: ["6"], ifName: { not: ["m*"] } },
        "index-labels": ["port"],
        "max-values": 9,
        "max-time": "1m",
        refresh: "1h",
        timeout: "1s",
        retries: 0,
        context: "c",
        "community-suffix": "@20",
        filters: [
          {
            use: "deadband",
            params: { absolute: 0.5, "event-on-first": true },
            event: "moved",
            scope: "group",
            "on-error": "drop",
          },
          { use: "batching-limit", params: { max: 2, per: "1s", mode: "drop" } },
        ],
      },
    },
    "trap-monitors": {
      links: {
        ...shared,
        trap: "linkDown",
        key: "ifIndex",
        "label-with": ["ifName"],
        severity: "minor",
        message: ["{ifName}", "down"],
        filters: ["state-change"],
      },
    },
    outputs: {
      log: {
        type: "file",
        path: "a.csv",
        format: "csv",
        params: { separator: "\t", columns: ["time"] },
        keep: 0,
        "max-size": "1MiB",
        alerts: false,
        spool: false,
        monitors: ["a*"],
      },
      stream: { type: "flight", subscribers: [] },
      usual: { type: "flight" },
      scraped: { type: "scrape", take: "all", repeat: "1m" },
    },
  };
  const host = await startHost(t, entries);
  const url = `${host.url}/unused`;
  const web = {
    type: "http",
    url,
    headers: { Authorization: "Bearer hush" },
    gzip: true,
    alerts: false,
    replay: "live-first",
    "replay-rate": 5,
    "max-records": 7,
    timeout: "3s",
  };
  const bus = {
    type: "nats",
    url: host.url.replace("http", "nats"),
    subject: "s",
    user: "u",
    password: "hush",
    alerts: false,
  };
  await host.apply({ outputs: { web, bus } });
  const pages = {
    Credentials: entries.credentials,
    Sources: entries.sources,
    Schedules: entries.schedules,
    Monitors: entries.monitors,
    "Trap monitors": entries["trap-monitors"],
    Outputs: { ...entries.outputs, web, bus },
  };
  await signedIn(host, async (page) => {
    for (const [title, named] of Object.entries(pages)) {
      await goTo(page, title);
      for (const name of Object.keys(named)) {
        await button(page, `Edit ${name}`).click();
        await button(page, "Review changes").click();
        assert.equal(
          await page.locator(".others:not([hidden] *)").count(),
          0,
          `a key of ${name} has no field`,
        );
        await sees(page, "Nothing has changed.");
        await button(page, "Cancel").click();
      }
    }
  });
});

test("a masked secret outlives an edit of another key", async (t) => {
  const address = await startSnmpd(t, "createUser ops SHA-256 right-password", "rouser ops auth");
  const core = {
    version: "3",
    user: "mistyped",
    auth: { protocol: "sha256", password: "right-password" },
  };
  const host = await startHost(t, {
    credentials: { core },
    agents: { box: { address, credential: "core" } },
  });
  await signedIn(host, async (page) => {
    await goTo(page, "Credentials");
    await button(page, "Edit core").click();
    await field(page, "User").fill("ops");
    await save(dialog(page, "Edit credential core"));
  });
  assert.equal((await host.call("POST", "/v1/agents/box/check")).ok, true);
});

test("a filter's form comes from its schema, and faults stand beside their fields", async (t) => {
  const host = await startHost(t, MINUTE);
  await signedIn(host, async (page) => {
    await goTo(page, "Monitors");
    await button(page, "Add monitor").click();
    const editor = dialog(page, "New monitor");
    await field(editor, "Name").fill("ports.v2");
    await field(editor, "Columns and tables to walk").fill("ifOperStatus");
    await button(editor, "Add filter").click();
    await field(editor, "Filter").selectOption("batching-limit");
    await field(editor, "Per (required)").fill("5s");
    await field(editor, "Mode").selectOption("batch");
    const max = field(editor, "Max (required)");
    await max.fill("many");
    await button(editor, "Review changes").click();
    await max.and(page.locator("[aria-invalid]:focus")).waitFor();

    await page.keyboard.press("Escape");
    await button(dialog(page, "Discard your changes?"), "Cancel").click();
    await max.fill("3");
    await save(editor);
    const { filters } = await host.get("/v1/monitors/ports.v2");
    assert.deepEqual(filters, [
      { use: "batching-limit", params: { max: 3, mode: "batch", per: "5s" } },
    ]);
  });
});

test("a shape that no form can show is edited as JSON, and an unknown key is kept", async (t) => {
  const host = await startHost(t, {
    ...MINUTE,
    monitors: {
      up: { get: ["sysUpTime"], on: ["minute"], filters: [{ use: "band", params: { min: 0 } }] },
    },
  });
  // No built-in module has such a schema, and this host has no key that the console lacks.
  const { items } = await host.get("/v1/modules");
  const band = items.find((/** @type {{ name: string }} */ { name }) => name === "band");
  band.description.params_schema.properties.max = {
    oneOf: [{ type: "number" }, { type: "array" }],
  };
  const stored = { ...(await host.get("/v1/monitors/up")), "later-key": true };
  await signedIn(host, async (page) => {
    await page.route("**/v1/modules", (route) => route.fulfill({ json: { items } }));
    await page.route("**/v1/monitors/up", (route) =>
      route.fulfill({ json: stored, headers: { ETag: "*" } }),
    );
    await goTo(page, "Monitors");
    await button(page, "Edit up").click();
    assert.match(await field(page, "Other keys").inputValue(), /later-key/);
    await field(page, "Max").fill("[1,");
    await button(page, "Review changes").click();
    await page.locator("textarea:invalid:focus").waitFor();
    await field(page, "Max").fill("[1, 18446744073709551615]");
    const sent = page.waitForRequest((request) => request.method() === "PUT");
    await button(page, "Review changes").click();
    const body = (await sent).postData() ?? "";
    assert.match(body, /"max":\[1,18446744073709551615\]/);
    assert.match(body, /"later-key":true/);
  });
});

test("a schedule shows its next firing times, on its own clock", async (t) => {
  await signedIn(await startHost(t), async (page) => {
    await goTo(page, "Schedules");
    await button(page, "Add schedule").click();
    await field(page, "Fires").selectOption("cron");
    await field(page, "Cron expression").fill("30 9 * * 1");
    await field(page, "Time zone").fill("Asia/Tokyo");
    await sees(page, /^Mon [\d-]{10} 09:30:00 UTC\+09:00$/);
  });
});

test("the history says who changed what, and rolls back after a preview", async (t) => {
  const host = await startHost(t, MINUTE);
  await host.apply({ schedules: { minute: { every: "2m" } } });
  await signedIn(host, async (page) => {
    await goTo(page, "History");
    await button(page, "Changes of revision 2").click();
    const revision = dialog(page, "Revision 2");
    await sees(revision, "admin");
    assert.deepEqual(await revision.locator("del, ins").allTextContents(), ["1m", "2m"]);
    await button(revision, "Close").click();

    await button(page, "Roll back to this: revision 1").click();
    await button(page, "Roll back").waitFor();
    await host.apply(LAB);
    await button(page, "Roll back").click();
    await sees(page, "Someone else has changed the configuration");
    await sees(dialog(page, "Roll back"), "1 deleted");
    await button(page, "Roll back").click();
    await button(page, "Changes of revision 4").waitFor();
    assert.deepEqual(await host.get("/v1/schedules/minute"), { every: "1m" });
    assert.equal((await host.get("/v1/credentials")).total, 0);
  });
});
