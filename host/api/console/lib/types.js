// The shapes of the API's replies, and those that all pages share.

/**
 * @typedef {{ name: string, query: URLSearchParams, signal: AbortSignal }} View
 *   The signal ends when the user leaves the page.
 * @typedef {(view: View) => HTMLElement} Page
 * @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone
 * @typedef {"credentials" | "agents" | "sources" | "schedules" | "monitors" | "trap-monitors" | "alarms" | "outputs"} Kind
 * @typedef {Record<string, any>} Keys The keys of an entry, or any other JSON object.
 * @typedef {Record<string, number>} Counts
 * @typedef {{ path: string, message: string }} Fault
 */

/**
 * @typedef {{ kind: Kind, name: string, action: "create" | "update" | "delete", keys?: string[],
 *   secrets?: string[], before?: Keys, after?: Keys }} Change
 * @typedef {{ revision: number, diff: Change[], warnings?: Fault[], left_out?: string[],
 *   skipped?: { line: number, name?: string }[], skipped_omitted?: number }} Applied
 * @typedef {{ revision: number, time: string, author: string, note?: string, created: number,
 *   updated: number, deleted: number }} Revision
 * @typedef {{ name: string, role: string, created: string, created_by: string }} Token
 */

/**
 * @typedef {{ stage: string, name?: string, in: number, out: number, filtered: number,
 *   dropped: Counts, queued: number }} Stage
 * @typedef {{ name: string, queued_records: number, queued_bytes: number, limit_bytes: number,
 *   written_records: number, oldest_seconds?: number, seconds_until_full?: number,
 *   seconds_until_caught_up?: number, dropped: { count: number }[], error?: string,
 *   spool_error?: string, rejected_records: number }} Backlog
 * @typedef {{ name: string, queued_records: number, rejected_records: number }} Orphan
 * @typedef {{ addresses: number, done: number, answered: number }} ScanProgress
 * @typedef {{ name: string, state: "running" | "ok" | "failed" | "held" | "paused" | "elsewhere",
 *   progress?: ScanProgress, error?: string, node?: string, last_run?: string, found: number,
 *   created: number, updated: number, deleted: number, held?: number, held_agents?: string[],
 *   notes?: string[] }} SourceStatus
 * @typedef {{ version: string, uptime_seconds: number, counted_seconds: number, revision: number,
 *   entries: Record<Kind, number>, agents: { up: number, down: number, unknown: number },
 *   polls: { started: number, answered: number, failed: Counts, missed: Counts },
 *   round_trips: { count: number, sum_seconds: number }, outputs: Backlog[],
 *   orphans: Orphan[], sources: SourceStatus[], outdated_sets: { name: string }[],
 *   streams: { name: string, readers: number }[], ledger: Stage[] }} Status
 * @typedef {{ time: string, reason: string, message: string, count?: number }} Alert
 * @typedef {{ name: string, peer: string, version: string, zones: string[], revision: number,
 *   leaving: boolean, agents: number, link_error?: string }} Member
 * @typedef {{ clustered: boolean, node?: string, error?: string, members: Member[],
 *   unowned: Counts }} Cluster
 */

/**
 * @typedef {"up" | "down" | "unknown" | "elsewhere" | "paused"} AgentState
 * @typedef {{ reason: string, message: string }} Failure
 * @typedef {{ name: string, address: string, credential: string, group?: string,
 *   labels?: Record<string, string>, state: AgentState, rtt_ms?: number, last_answer?: string,
 *   error?: Failure, refused_traps?: Failure & { last_seen: string } }} Agent
 * @typedef {{ items: Agent[], total: number, counts: Record<AgentState, number> }} Fleet
 * @typedef {{ oid?: string, name?: string, index?: string, index_display?: string, type: string,
 *   value: string, display?: string, unit?: string, labels?: Record<string, string>,
 *   rate?: number }} Reading
 * @typedef {{ name: string, time?: string, values: Reading[], omitted?: number }} MonitorValues
 * @typedef {{ name: string, reason: string }} ProfileInUse
 * @typedef {{ name: string, matches: boolean, error?: Failure, time?: string, pending?: boolean,
 *   profiles?: ProfileInUse[] }} AgentMonitor
 * @typedef {Agent & { monitors: AgentMonitor[], trap_monitors: string[] }} AgentStatus
 * @typedef {{ address: string, traps: number, last_seen: string, credential?: string,
 *   refused?: string }} Sender
 */

/**
 * @typedef {{ oid: string, name: string, module: string, kind: string, type?: string,
 *   has_children: boolean }} MibNode
 * @typedef {{ module: string, file: string, objects: number, problems?: string[],
 *   missing_imports?: { module: string, built_in: boolean }[] }} MibModule
 */

/**
 * @typedef {{ digest: string, bytes: number, deployed?: string, built_in?: boolean,
 *   limits: { memory_bytes: number, time_ms: number, output_bytes: number,
 *   log_lines_per_second: number } }} ModuleFile
 * @typedef {{ time: string, monitor: string, agent: string, oid: string, input: string,
 *   current: string, candidate: string }} Difference
 * @typedef {ModuleFile & { world?: string, error?: string, rows?: number, nanos_per_row?: number,
 *   faults?: number, last_fault?: string, quarantined?: boolean,
 *   description?: { name: string, version: string, about: string, params_schema: Keys,
 *   traits: string[] },
 *   differences?: { compared: number, differing: number, examples: Difference[] } }} ModuleVersion
 * @typedef {ModuleVersion & { name: string, used_by: string[], earlier: ModuleFile[],
 *   candidate?: ModuleVersion }} Module
 */

export {};
