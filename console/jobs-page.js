// A tenant's jobs, the troubled ones first. Only a page of rows is ever in the document.

import { ask, query } from "./api.js";
import { uses } from "./ceilings.js";
import { openDeploy } from "./deploy.js";
import { h } from "./dom.js";
import { count, plural, rate, short } from "./format.js";
import { withOptions } from "./options.js";
import {
  button,
  card,
  causeName,
  chooser,
  empty,
  failureNotice,
  heading,
  loading,
  stateBadge,
  table,
} from "./parts.js";
import { Poll } from "./poll.js";
import { jobLink, jobsLink } from "./routes.js";

/** @import { Ceiling, JobSummary, Session, Tenant } from "./shapes.js" */

const ROWS = 50;
const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @param {JobSummary} job */
function trouble({ state, causes }) {
  return state === "failed" ? 3 : state === "restarting" ? 2 : Math.min(causes.length, 1);
}

/** @type {Record<string, (job: JobSummary) => boolean>} */
const GROUPS = {
  All: () => true,
  Troubled: (job) => trouble(job) > 0,
  Running: (job) => job.state === "running",
  "Not running": (job) => job.state !== "running",
};

/**
 * @param {Session} session @param {string | null} tenant @param {() => void} draw
 * @returns {import("./routes.js").Page}
 */
export function jobsPage(session, tenant, draw) {
  const shown = { text: "", group: "All", page: 0 };
  /** @type {string[]} */
  let tenants = [];

  async function load() {
    /** @type {[{ jobs: JobSummary[] }, { ceilings: Ceiling[] }]} */
    const [{ jobs }, { ceilings }] = await Promise.all([
      ask("GET", `v1/jobs${query({ tenant })}`),
      ask("GET", `v1/usage${query({ tenant })}`),
    ]);
    jobs.sort((a, b) => trouble(b) - trouble(a) || byName(a.name, b.name));
    return { jobs, ceilings };
  }
  const poll = new Poll(2000, load, draw);

  async function loadTenants() {
    /** @type {{ tenants: Tenant[] }} */
    const list = await ask("GET", "v1/tenants");
    tenants = [...new Set([session.tenant, ...list.tenants.map(({ name }) => name)])];
    draw();
  }
  // The poll reports a host that is away.
  if (session.is_admin) loadTenants().catch(() => {});

  /** @param {Partial<typeof shown>} change */
  function narrow(change) {
    Object.assign(shown, { page: 0 }, change);
    draw();
  }

  function deploy() {
    openDeploy({ session, tenant, name: null }, ({ name }, isOpen) => {
      // Whoever has closed the form has gone on to something else.
      if (isOpen) location.hash = jobLink(name, tenant);
      else poll.refresh();
    });
  }

  /** @param {JobSummary[]} jobs */
  function filters(jobs) {
    const groups = Object.entries(GROUPS).map(([group, has]) => {
      const props = {
        type: "button",
        "aria-pressed": group === shown.group,
        onclick: () => narrow({ group }),
      };
      return h("button", props, group, " ", h("span.tally", null, count(jobs.filter(has).length)));
    });
    const search = h("input", {
      type: "search",
      placeholder: "Filter by name or cause",
      "aria-label": "Filter jobs",
      value: shown.text,
      oninput: (/** @type {any} */ event) => narrow({ text: event.target.value }),
    });
    return h(
      "div.card-head",
      null,
      h("div.segments", { role: "group", "aria-label": "Show" }, groups),
      search,
    );
  }

  /** @param {JobSummary[]} jobs */
  function list(jobs) {
    const text = shown.text.trim().toLowerCase();
    const has = (/** @type {string} */ words) => words.toLowerCase().includes(text);
    const matching = jobs
      .filter(GROUPS[shown.group])
      .filter((job) => has(job.name) || job.causes.map(causeName).some(has));
    if (!matching.length) {
      const clear = button("Show all jobs", () => narrow({ text: "", group: "All" }));
      return empty("No job matches", "Try another name or group.", clear);
    }
    const last = Math.ceil(matching.length / ROWS) - 1;
    const page = Math.min(shown.page, last);
    const rows = matching.slice(page * ROWS, (page + 1) * ROWS);
    /** @param {string} label @param {number} to */
    const turn = (label, to) => {
      const exists = to >= 0 && to <= last;
      return button(label, () => exists && narrow({ page: to }), { "aria-disabled": !exists });
    };
    const range = `${count(page * ROWS + 1)}–${count(page * ROWS + rows.length)} of ${count(matching.length)}`;
    const pager = [
      h("span.quiet", { role: "status" }, range),
      h("div.tools", null, turn("Previous", page - 1), turn("Next", page + 1)),
    ];
    return [
      table(
        COLUMNS,
        rows.map((job) => row(job, tenant)),
      ),
      last > 0 && h("div.card-foot", null, pager),
    ];
  }

  function sketch() {
    const { jobs, ceilings = [] } = poll.answer ?? {};
    const usage = ceilings.length > 0 && card("Use against ceilings", null, uses(ceilings));
    const isAtCeiling = ceilings.some((each) => each.trouble);
    const canDeploy = session.scope === "deploy";
    const choose = (/** @type {string} */ name) => {
      location.hash = jobsLink(name === session.tenant ? null : name);
    };
    const tools = [
      tenants.length > 1 && chooser("Tenant", tenants, tenant ?? session.tenant, choose),
      canDeploy && button("Deploy a job", deploy, { class: "primary" }),
    ];
    const help = canDeploy
      ? "Deploy a job file here, or with `plimsoll deploy JOB.toml`."
      : "They appear here as soon as they are deployed.";
    return [
      heading("Jobs", h("div.tools", null, tools)),
      failureNotice(poll.failure, jobs && "This is the last that it said."),
      !jobs && !poll.failure && loading(),
      isAtCeiling && usage,
      jobs &&
        h(
          "div.card.jobs",
          null,
          jobs.length ? [filters(jobs), list(jobs)] : empty("No jobs yet", help),
        ),
      !isAtCeiling && usage,
    ];
  }

  return { title: "Jobs", sketch, close: () => poll.stop() };
}

/** @type {[string, string?][]} */
const COLUMNS = [
  ["Job"],
  ["State"],
  ["Health"],
  ["Rate", "number wide"],
  ["Read", "number wide"],
  ["Written", "number wide"],
  ["Late", "number wide"],
  ["Bad", "number wide"],
];

/** @param {JobSummary} job @param {string | null} tenant */
function row(job, tenant) {
  /** @param {number} value @param {string} [text] */
  const figure = (value, text = short(value)) =>
    h("td.number.wide", { class: !value && "quiet" }, text);
  const link = h("a", { href: jobLink(job.name, tenant) }, job.name);
  return h(
    "tr",
    { key: job.name },
    h("th", { scope: "row" }, link, " ", h("span.quiet.version", null, `v${job.version}`)),
    h("td", null, stateBadge(job.state)),
    h("td", null, health(job)),
    figure(job.read_per_second, rate(job.read_per_second)),
    [job.read, job.written, job.late, job.bad].map((value) => figure(value)),
  );
}

/** @param {JobSummary} job */
function health({ state, causes, error, waiting }) {
  const posts = waiting?.posts
    ? h("span.tag", null, `${plural(waiting.posts, "post")} waiting`)
    : null;
  if (causes.includes("failed") && error)
    return [h("span.error", { title: error }, withOptions(error).replaceAll("`", "")), posts];
  if (!causes.length && !posts) return h("span.quiet", null, state === "running" ? "Healthy" : "–");
  const tags = causes.map((cause) => h("span.tag.warn", null, causeName(cause)));
  return h("div.tags", null, tags, posts);
}
