import { group } from "./group.js";
import { choice, secret, text } from "./inputs.js";

/**
 * @import { Keys } from "../lib/types.js"
 * @import { Input, Option } from "./inputs.js"
 */

/** @type {Option[]} */
const HASHES = [
  ["md5", "MD5"],
  ["sha1", "SHA-1"],
  ["sha224", "SHA-224"],
  ["sha256", "SHA-256"],
  ["sha384", "SHA-384"],
  ["sha512", "SHA-512"],
];
/** @type {Option[]} */
const CIPHERS = [
  ["des", "DES"],
  ["3des", "3DES"],
  ["aes128", "AES-128"],
  ["aes192", "AES-192"],
  ["aes256", "AES-256"],
  ["aes192c", "AES-192 (Cisco)"],
  ["aes256c", "AES-256 (Cisco)"],
];

/** Whichever of password and key is filled in hides the other. @param {Option[]} protocols */
const protection = (protocols) =>
  group([
    { key: "protocol", label: "Protocol", input: choice([["", "None"], ...protocols]) },
    {
      key: "password",
      label: "Password",
      input: secret(),
      when: (values) => Boolean(values.protocol && (values.password || !values.key)),
    },
    {
      key: "key",
      label: "Key",
      input: secret(),
      when: (values) => Boolean(values.protocol && !values.password),
      help: "In place of a password: a localised or master key, in hex.",
    },
  ]);

/** @param {Keys} values */
const isV3 = (values) => values.version === "3";

/** @returns {Promise<Input>} */
export const credentialForm = async () =>
  group([
    {
      key: "version",
      label: "SNMP version",
      input: choice([
        ["2c", "v2c"],
        ["3", "v3"],
        ["1", "v1"],
      ]),
    },
    {
      key: "community",
      label: "Community",
      input: secret(),
      when: (values) => !isV3(values),
      help: "Stored encrypted, and never shown again.",
    },
    { key: "user", label: "User", input: text(), when: isV3 },
    { key: "auth", label: "Authentication", input: protection(HASHES), when: isV3, wide: true },
    {
      key: "privacy",
      label: "Encryption",
      input: protection(CIPHERS),
      when: isV3,
      wide: true,
      help: "Needs authentication too.",
    },
    {
      key: "context",
      label: "Context",
      input: text(),
      when: isV3,
      help: "Most devices need none.",
    },
  ]);
