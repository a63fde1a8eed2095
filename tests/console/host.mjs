// The real binary, in a folder of its own.

import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { located } from "./browser.mjs";

export const PATIENCE = 30_000;

export const guest = (name) => join(located("PLIMSOLL_GUESTS", "target/guests"), name);

export const lines = (records) =>
  records
    .map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`)
    .join("");

/** Returns the first thing that `check` gives that is not false or empty. */
export async function eventually(what, check) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(25)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export class Plimsoll {
  folder = mkdtempSync(join(tmpdir(), "plimsoll-console-"));
  stderr = "";

  /** Returns the file's path. */
  write(name, text) {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  append(name, text) {
    appendFileSync(join(this.folder, name), text);
  }

  start(...args) {
    this.child = spawn(located("PLIMSOLL", "target/release/plimsoll"), args, {
      cwd: this.folder,
      env: { ...process.env, XDG_CACHE_HOME: this.folder },
      stdio: ["pipe", "ignore", "pipe"],
    });
    this.child.stderr.on("data", (text) => (this.stderr += text));
    this.exited = once(this.child, "close").then(([status]) => status);
  }

  /** Waits for what the process is to do, unless it ends first. */
  until(what, check) {
    return eventually(what, () => {
      if (this.child.exitCode !== null) throw new Error(`it ended before ${what}:\n${this.stderr}`);
      return check();
    });
  }

  async kill() {
    this.child?.kill("SIGKILL");
    await this.exited;
  }

  async close() {
    await this.kill().finally(() => rmSync(this.folder, { recursive: true, force: true }));
  }
}

export class Host extends Plimsoll {
  /** Where it listened before, if it has. */
  async serve() {
    const read = (name) => {
      const path = join(this.folder, "data", name);
      return existsSync(path) && readFileSync(path, "utf8").trim();
    };
    rmSync(join(this.folder, "data", "url"), { force: true });
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    this.start("serve", "--data", "data", "--listen", address);
    this.url = await this.until("the host's address", () => read("url"));
    this.token = read("admin.token");
  }

  /** As the administrator. */
  async ask(method, path, body) {
    const isRaw = typeof body === "string" || Buffer.isBuffer(body);
    const response = await fetch(`${this.url}/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}` },
      body: isRaw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }

  /** Uploads the built guests that `job` names, too. */
  async deploy(name, job, tenant = "admin") {
    const components = {};
    for (const [file] of job.matchAll(/[\w-]+\.wasm/g)) {
      const wasm = readFileSync(guest(file));
      components[file] = createHash("sha256").update(wasm).digest("hex");
      await this.ask("PUT", `components/${components[file]}?tenant=${tenant}`, wasm);
    }
    return this.ask("PUT", `jobs/${name}?tenant=${tenant}`, {
      job,
      file: `${name}.toml`,
      components,
    });
  }

  post(name, records, source = "in") {
    return this.ask("POST", `jobs/${name}/sources/${source}`, lines(records));
  }

  /** Returns a token of the new tenant's. */
  async addTenant(name, scope, settings = {}) {
    await this.ask("POST", "tenants", { name, settings });
    return (await this.ask("POST", `tenants/${name}/tokens?scope=${scope}`)).token;
  }
}
