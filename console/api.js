// Requests to the host, and the token that they carry.

/** @typedef {(name: string, value: unknown, context?: { source?: string }) => unknown} Reviver */

const TOKEN = "plimsoll.token";
/** For looking only: a command may compile for minutes. */
const PATIENCE = 15_000;

/** A refusal by the host, or with status 0, a fault on this side of it. */
export class Failure extends Error {
  /** @param {number} status @param {{ cause: string, remedy?: string, faults?: import("./shapes.js").Fault[] }} body */
  constructor(status, { cause, remedy, faults }) {
    super(cause);
    this.status = status;
    this.remedy = remedy;
    this.faults = faults;
  }

  /** @param {unknown} error */
  static of(error) {
    if (error instanceof Failure) return error;
    return new Failure(0, { cause: error instanceof Error ? error.message : String(error) });
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
  /** Called when the host refuses it. @type {(failure: Failure) => void} */
  onRefused: () => {},
};

/** @param {Record<string, string | null | undefined>} values Empty ones are left out. */
export function query(values) {
  const given = Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** @param {string} name */
export const jobPath = (name) => `v1/jobs/${encodeURIComponent(name)}`;

/**
 * @param {string} method
 * @param {string} path Relative, so that it works under a proxy's prefix.
 * @param {object} [body] An `ArrayBuffer` is sent as it is, and anything else as JSON.
 * @param {Reviver} [reviver] For the answer, as `JSON.parse` takes one.
 * @returns {Promise<any>}
 */
export async function ask(method, path, body, reviver) {
  const sent = token.get();
  const isRaw = body instanceof ArrayBuffer;
  let response, text;
  try {
    response = await fetch(path, {
      method,
      headers: {
        // A header cannot hold other characters, and no token has any.
        authorization: `Bearer ${sent?.replace(/[^!-~]/g, "?")}`,
        ...(body && { "content-type": isRaw ? "application/octet-stream" : "application/json" }),
      },
      body: isRaw ? body : JSON.stringify(body),
      cache: "no-store",
      signal: method === "GET" ? AbortSignal.timeout(PATIENCE) : null,
    });
    text = await response.text();
  } catch {
    throw new Failure(0, {
      cause: "the host cannot be reached",
      remedy: "check that it is running, and your connection to it",
    });
  }
  const answer = response.status === 204 ? {} : parsed(text, reviver);
  if (response.ok && answer) return answer;
  const unexplained = { cause: `an answer with status ${response.status} was not the host's own` };
  const failure = new Failure(response.status, answer?.cause ? answer : unexplained);
  if (response.status === 401 && sent === token.get()) token.onRefused(failure);
  throw failure;
}

/** A proxy's error page is not JSON. @param {string} text @param {Reviver} [reviver] */
function parsed(text, reviver) {
  try {
    return JSON.parse(text, reviver);
  } catch {
    return null;
  }
}
