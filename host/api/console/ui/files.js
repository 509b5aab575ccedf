import { fill, h } from "../lib/dom.js";
import { some } from "../lib/format.js";
import { icon } from "./icons.js";

/**
 * A place to choose or drop files.
 * @param {string} label @param {{ multiple?: boolean, accept?: string }} options
 * @param {(files: File[]) => void} take
 */
export function dropZone(label, options, take) {
  const chosen = h("span", { class: "muted" }, `or drop ${options.multiple ? "them" : "it"} here`);
  /** @param {FileList | null | undefined} list */
  function accept(list) {
    const files = [...(list ?? [])];
    if (files.length === 0) return;
    fill(chosen, some(files.map((file) => file.name)));
    // Else the same file, once corrected, could not be chosen again.
    input.value = "";
    take(files);
  }
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "file",
    class: "unseen",
    ...options,
    onchange: () => accept(input.files),
  });
  /** @type {HTMLLabelElement} */
  const zone = h(
    "label",
    {
      class: "drop-zone",
      ondragover(/** @type {DragEvent} */ event) {
        event.preventDefault();
        zone.classList.add("over");
      },
      ondragleave: () => zone.classList.remove("over"),
      ondrop(/** @type {DragEvent} */ event) {
        event.preventDefault();
        zone.classList.remove("over");
        accept(event.dataTransfer?.files);
      },
    },
    input,
    icon("upload"),
    h("strong", {}, label),
    chosen,
  );
  return zone;
}

/** A name that the collector accepts, from that of a file. @param {File} file */
export const nameOfFile = (file) =>
  file.name.replace(/(?<=.)\.[^.]*$/, "").replace(/[^\w.:@-]+/g, "-");

/** UTF-8, UTF-16 with a byte order mark, or else Windows-1252, which covers Latin-1. @param {File} file */
export async function textOfFile(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  try {
    return new TextDecoder(marked ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
