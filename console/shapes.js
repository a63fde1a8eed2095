// The types of the host's answers. host/server/src/console/shown.rs and wire/ describe each field.

/**
 * @typedef {{ tenant: string, scope: "send" | "read" | "deploy", is_admin: boolean,
 *   folder: string | null, only_job: string | null, release: string }} Session
 *
 * @typedef {{ name: string, state: string, now: number, seconds: number, is_live: boolean,
 *   read: number, written: number, late: number, bad: number, state_bytes: number,
 *   storage: Storage | null, read_rate: number, written_rate: number, diagnosis: Diagnosis, nodes: Step[],
 *   partitions: Partition[], partition_count: number, pictured: string[], pictures: Picture[],
 *   feeds: Feeds, versions: Version[], http_sources: string[], can_skip: boolean,
 *   has_shadow: boolean }} View
 *
 * @typedef {{ memory_bytes: number, disk_bytes: number, hit_rate: number | null,
 *   checkpoint: CheckpointCost | null }} Storage
 * @typedef {{ bytes: number, written_bytes: number, seconds: number,
 *   pause_seconds: number }} CheckpointCost
 *
 * @typedef {{ summary: string, waiting: Waiting[], findings: Finding[] }} Diagnosis
 * @typedef {{ step: string, text: string }} Waiting
 * @typedef {{ cause: string, step: string | null, since: string | null, text: string,
 *   remedy: string }} Finding
 *
 * @typedef {{ name: string, role: string, type: string, detail: string,
 *   inputs: { from: string, output: string | null }[],
 *   counts: { taken: number, emitted: number, late: number, bad: number } | null,
 *   rate: number, watermark: number | null, has_ended: boolean, state_bytes: number | null,
 *   guest_seconds: number | null, guest_share: number | null,
 *   waiting_share: number | null,
 *   metrics: { name: string, value: number | null, count: number | null }[] }} Step
 *
 * @typedef {{ name: string, step: string, state: string, watermark: number | null,
 *   highest: number | null, records: number, last_record_at: number | null,
 *   holds_back: boolean }} Partition
 *
 * @typedef {[number, number]} Pair
 * @typedef {{ step: string, arrival: "clock" | "replay" | "order", on_time: Pair[], late: Pair[],
 *   is_sample: boolean, watermarks: { partition: string | null, points: Pair[] }[], fired: Pair[],
 *   windows: Pair[], needs: number | null }} Picture
 *
 * @typedef {{ id: string, at: number | null, from: string, text: string, note: string }} Item
 * @typedef {Record<"results" | "late" | "bad" | "log", Item[]>} Feeds
 *
 * @typedef {{ number: number, deployed_at: string, deployed_by: string, restores: number | null,
 *   file: string, folder: string | null, components: [string, string][] }} Version
 *
 * @typedef {{ name: string | null, components: string[], variables: string[] }} Needs
 * @typedef {{ line: number, cause: string, remedy: string, excerpt: string[] }} Fault
 *
 * @typedef {{ name: string, state: string, version: number, read: number, written: number,
 *   late: number, bad: number, error: string | null, causes: string[],
 *   read_per_second: number, waiting: { posts: number, records: number } | null }} JobSummary
 * @typedef {JobSummary & { components: Record<string, string>, folder: string | null,
 *   notes?: string[] }} JobStatus
 *
 * @typedef {{ resource: string, used: number, ceiling: number, trouble: string | null }} Ceiling
 * @typedef {{ name: string, tokens: unknown[], ceilings: Ceiling[], settings: { cpu_share: number },
 *   usage: { cpu_seconds: number } }} Tenant
 *
 * @typedef {{ cpu_seconds: number, records_read: number, records_written: number,
 *   memory_bytes: number, disk_bytes: number }} Amounts
 * @typedef {Amounts & { day: string, tenant: string, jobs: (Amounts & { job: string })[] }} DayUsage
 * @typedef {{ name: string, set_at: string, set_by: string, used_by: string[] }} Secret
 * @typedef {{ job: string, outcome: string, error: string | null }} Uptake
 * @typedef {{ name: string, version: string, owner: string, sha256: string, bytes: number,
 *   kinds: string[], published_at: string }} LibraryEntry
 *
 * @typedef {{ state?: Record<string, unknown>, timers?: { domain: string, time: string }[],
 *   records?: { side?: string, timestamp?: string, record: unknown }[], result?: unknown,
 *   not_shown?: string[], rows?: number, accumulators?: unknown[] }} Held
 * @typedef {Held & { step: string, key: unknown, found: boolean, checkpoint_at: string | null,
 *   watermark: string | null, windows: (Held & { start: string | null, end: string | null })[],
 *   passed?: string[], fires_after?: number, expires_at?: string, truncated: boolean }} KeyState
 */

export {};
