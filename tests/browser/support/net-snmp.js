// net-snmp's agent and trap sender, kept apart from the machine's own settings and state.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";

import { workplace } from "./process.js";

/** @import { TestContext } from "node:test" */

/** @param {string} folder */
const isolated = (folder) => ({
  MIBS: "",
  SNMPCONFPATH: folder,
  SNMP_PERSISTENT_DIR: join(folder, "state"),
});

export async function freePort() {
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  await once(socket, "listening");
  const { port } = socket.address();
  await once(socket.close(), "close");
  return port;
}

/** Gives its address. It knows the community `public`. @param {TestContext} t @param {string[]} settings */
export async function startSnmpd(t, ...settings) {
  const { folder, start } = await workplace(t);
  await writeFile(
    join(folder, "test.conf"),
    ["rocommunity public 127.0.0.1", ...settings, ""].join("\n"),
  );
  const address = `127.0.0.1:${await freePort()}`;
  const args = ["-f", "-C", "-r", "-Le", "-I", "-smux", "-c", "test.conf", `udp:${address}`];
  await start("snmpd", args, isolated(folder)).printed(/NET-SNMP version/);
  return address;
}

/** Sends linkDown. @param {TestContext} t @param {string} to @param {string[]} varbinds each an OID, a type's letter and a value */
export async function sendTrap(t, to, ...varbinds) {
  const { folder, start } = await workplace(t);
  const args = ["-v2c", "-c", "public", to, "4711", "1.3.6.1.6.3.1.1.5.3", ...varbinds];
  const [code] = await start("snmptrap", args, isolated(folder)).ended;
  assert.equal(code, 0);
}
