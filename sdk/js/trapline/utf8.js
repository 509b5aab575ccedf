// The engine has no TextEncoder. These go through its built-in functions, which are far faster than
// a loop. In a "binary" string, each character is one byte.

const BEYOND_ASCII = /[\u0080-\uffff]/;

/** @param {string} text */
export function toBinary(text) {
  return unescape(encodeURIComponent(text.toWellFormed()));
}

/** @param {string} binary */
export function fromBinary(binary) {
  return BEYOND_ASCII.test(binary) ? decodeURIComponent(escape(binary)) : binary;
}

/** @param {string} binary */
export function binaryToBytes(binary) {
  return Uint8Array.fromBase64(btoa(binary));
}

/** @param {Uint8Array} bytes */
export function bytesToBinary(bytes) {
  return atob(bytes.toBase64());
}
