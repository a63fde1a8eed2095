// A deploy in the making: the files that were picked, what they need, and how they are sent.

import { Failure, ask, jobPath, query } from "./api.js";
import { baseName } from "./format.js";

/** @import { JobStatus, JobSummary, Needs } from "./shapes.js" */

export class Draft {
  /** @type {{ job: string, file: string, needs: Needs } | null} */
  source = null;
  /** The job that it would replace. @type {JobStatus | null} */
  current = null;
  /** @type {Map<string, string>} */
  variables = new Map();
  /** Files that were picked for one component, by its path. @type {Map<string, File>} */
  assigned = new Map();
  /** @type {{ fresh?: boolean, reset_watermarks?: boolean, allow_repeats?: boolean, drop_state?: string[], folder?: string }} */
  flags = {};
  /** By their names. @type {Map<string, File>} */
  #modules = new Map();

  /** @param {string | null} tenant @param {string | null} name Without it, the job file says. */
  constructor(tenant, name) {
    this.whose = query({ tenant });
    this.givenName = name;
  }

  get name() {
    return this.givenName ?? this.source?.needs.name ?? "";
  }

  /** @param {File[]} files */
  async add(files) {
    const isModule = (/** @type {File} */ file) => /\.wasm$/i.test(file.name);
    for (const file of files.filter(isModule)) this.#modules.set(file.name, file);
    const [picked, another] = files.filter((file) => !isModule(file));
    if (another)
      throw new Failure(0, { cause: "there is more than one job file", remedy: "choose one" });
    if (!picked) return;
    this.source = null;
    const text = { job: await picked.text(), file: picked.name };
    /** @type {[Needs, { jobs: JobSummary[] }]} */
    const [needs, { jobs }] = await Promise.all([
      ask("POST", "console/references", text),
      ask("GET", `v1/jobs${this.whose}`),
    ]);
    const name = this.givenName ?? needs.name;
    const exists = jobs.some((job) => job.name === name);
    this.current = exists ? await ask("GET", jobPath(name) + this.whose) : null;
    this.source = { ...text, needs };
  }

  /** A file to upload, or else the current version's digest. @param {string} path @returns {File | string | undefined} */
  component(path) {
    const filled = path.replace(/\$\{(\w+)\}/g, (whole, name) => this.variables.get(name) || whole);
    const kept = new Map(Object.entries(this.current?.components ?? {}));
    return this.assigned.get(path) ?? this.#modules.get(baseName(filled)) ?? kept.get(path);
  }

  /** @returns {Promise<JobStatus>} */
  async send() {
    if (!this.source) {
      throw new Failure(0, {
        cause: "there is no job file",
        remedy: "choose a `.toml` or `.sql` file",
      });
    }
    const { job, file, needs } = this.source;
    const components = [];
    for (const path of needs.components) {
      const found = this.component(path);
      if (!found)
        throw new Failure(0, { cause: `\`${path}\` is missing`, remedy: "choose its file" });
      components.push([path, found instanceof File ? await this.#upload(found) : found]);
    }
    const variables = needs.variables.map((name) => [name, this.variables.get(name) ?? ""]);
    return ask("PUT", jobPath(this.name) + this.whose, {
      job,
      file,
      components: Object.fromEntries(components),
      variables: Object.fromEntries(variables),
      ...this.flags,
    });
  }

  /** @param {File} file */
  async #upload(file) {
    if (!isSecureContext) {
      throw new Failure(0, {
        cause: "a browser computes a component's SHA-256 only over HTTPS or on localhost",
        remedy: "open the console that way, or use `plimsoll deploy`",
      });
    }
    const content = await file.arrayBuffer();
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
    const digest = Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
    await ask("PUT", `v1/components/${digest}${this.whose}`, content);
    return digest;
  }
}
