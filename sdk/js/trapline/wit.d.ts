// The types of wit/, as componentize-qjs gives them to JavaScript.

declare module "trapline:plugin/host" {
  const host: {
    log(level: "debug" | "info" | "warn" | "error", message: string): void;
    lastWords(message: string): void;
  };
  export default host;
}

declare module "wasi:cli/exit" {
  const cli: { exit(status: { tag: "ok" | "err" }): never };
  export default cli;
}

/** Writes to the module's log. */
declare var console: Record<
  "debug" | "log" | "info" | "warn" | "error",
  (...items: unknown[]) => void
>;

declare function atob(base64: string): string;
declare function btoa(binary: string): string;

interface Uint8Array {
  toBase64(): string;
  toHex(): string;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array;
  fromHex(text: string): Uint8Array;
}

declare namespace Wit {
  interface Values {
    types: Uint8Array | number[];
    bits: bigint[];
  }

  interface Batch {
    monitor: string;
    filter: string;
    times: bigint[];
    kinds: Uint8Array;
    rowFlags: Uint8Array;
    rowSubjects: number[];
    rowObjects: number[];
    values: Values;
    displays: bigint[];
    fields: { ends: number[]; names: bigint[]; values: Values };
    varbinds: {
      ends: number[];
      objects: number[];
      values: Values;
      displays: bigint[];
      raws: bigint[];
    };
    subjects: { agents: bigint[]; labelEnds: number[]; labelKeys: bigint[]; labelValues: bigint[] };
    objects: { oids: bigint[]; names: bigint[]; indexes: bigint[] };
    text: string;
    bytes: Uint8Array;
  }

  interface Input {
    now: bigint;
    clockOffset: bigint;
    series: number[];
    rows: Batch;
  }

  interface Grouping {
    polls: number[];
    tableRows: number[];
  }
}
