// A made-up switch, served by the simulator.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";

import { TRAPLINE } from "./host.js";
import { freePort } from "./net-snmp.js";
import { workplace } from "./process.js";

const MIB_2 = "1.3.6.1.2.1";
const LLDP = "1.0.8802.1.1.2.1.4.1.1";
/** A table that no MIB knows, with two columns and an index of two numbers. */
export const PRIVATE_TABLE = "1.3.6.1.4.1.32473.9.1";

/** Every seventh is down, and every tenth is disabled. @param {number} n @param {string} alias */
function port(n, alias) {
  const isUp = n % 7 !== 0 && n % 10 !== 0;
  return [
    `2.2.1.2.${n}|4|Ethernet${n}`,
    `2.2.1.7.${n}|2|${n % 10 === 0 ? 2 : 1}`,
    `2.2.1.8.${n}|2|${isUp ? 1 : 2}`,
    `2.2.1.13.${n}|65|0`,
    `2.2.1.14.${n}|65|${n === 5 ? 9973 * 2 : 0}`,
    `31.1.1.1.1.${n}|4|Et${n}`,
    // The simulator moves a counter by what it leaves when divided by 9,973.
    `31.1.1.1.6.${n}|70|${9973 * n + (isUp ? (n * 3571) % 9973 : 0)}`,
    `31.1.1.1.10.${n}|70|${9973 * n + (isUp ? (n * 6007) % 9973 : 0)}`,
    `31.1.1.1.15.${n}|66|${n <= 2 ? 1000 : 100}`,
    `31.1.1.1.18.${n}|4|${alias}`,
  ];
}

/**
 * Gives its address. It knows the community `public`.
 * @param {import("node:test").TestContext} t
 * @param {{ name: string, ports: number, alias?: (n: number) => string, neighbor?: string, more?: string[] }} device
 */
export async function startSwitch(
  t,
  { name, ports, alias = (n) => `desk ${n}`, neighbor = "core-1", more = [] },
) {
  const standard = [
    "1.1.0|4|Simulated switch",
    "1.2.0|6|1.3.6.1.4.1.32473.4",
    "1.3.0|67|123456700",
    `1.5.0|4|${name}`,
    "25.3.3.1.2.1|2|37",
    ...Array.from({ length: ports }, (_, n) => port(n + 1, alias(n + 1))).flat(),
  ];
  const lines = [
    ...standard.map((line) => `${MIB_2}.${line}`),
    ...[`4.0.1.1|2|4`, `7.0.1.1|4|Et48`, `9.0.1.1|4|${neighbor}`].map((line) => `${LLDP}.${line}`),
    ...["1.1.1|4|left", "1.1.2|4|right", "2.1.1|2|41", "2.1.2|2|42"].map(
      (line) => `${PRIVATE_TABLE}.${line}`,
    ),
    ...more,
  ];
  const { folder, start } = await workplace(t);
  await writeFile(join(folder, "switch.snmprec"), `${lines.join("\n")}\n`);
  const udpPort = String(await freePort());
  const where = ["--first", "127.0.0.1", "--port", udpPort, "--count", "1", "--seconds", "300"];
  await start(TRAPLINE, ["simulate", "agents", ...where, "--recording", "switch.snmprec"]).printed(
    /127\.0\.0\.1/,
  );
  return { address: `127.0.0.1:${udpPort}`, udpPort };
}
