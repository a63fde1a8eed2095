// The types of the host's answers. host/server/src/console/shown.rs and wire/ describe each field.

/**
 * @typedef {{ tenant: string, scope: "send" | "read" | "deploy", is_admin: boolean,
 *   only_job: string | null, release: string }} Session
 *
 * @typedef {{ name: string, state: string, now: number, seconds: number, is_live: boolean,
 *   read: number, written: number, late: number, bad: number, state_bytes: number,
 *   read_rate: number, written_rate: number, diagnosis: Diagnosis, nodes: Step[],
 *   partitions: Partition[], partition_count: number, pictured: string[], pictures: Picture[],
 *   feeds: Feeds, versions: Version[] }} View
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
 *   waiting_share: number | null }} Step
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
 * @typedef {{ id: number, at: number | null, from: string, text: string, note: string }} Item
 * @typedef {Record<"results" | "late" | "bad" | "log", Item[]>} Feeds
 *
 * @typedef {{ number: number, deployed_at: string, deployed_by: string, restores: number | null,
 *   file: string, components: [string, string][] }} Version
 *
 * @typedef {{ name: string, components: string[], variables: string[] }} Needs
 *
 * @typedef {{ name: string, state: string, version: number, read: number, written: number,
 *   late: number, bad: number, error: string | null, causes: string[],
 *   read_per_second: number }} JobSummary
 * @typedef {JobSummary & { components: Record<string, string>, notes?: string[] }} JobStatus
 *
 * @typedef {{ name: string, tokens: unknown[],
 *   settings: { max_jobs: number, max_workers: number, max_memory_bytes: number,
 *     max_state_bytes: number, max_disk_bytes: number, cpu_share: number },
 *   usage: { jobs: number, workers: number, memory_bytes: number, state_bytes: number,
 *     disk_bytes: number, cpu_seconds: number } }} Tenant
 */

export {};
