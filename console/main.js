// The console's entry: signs in, and shows the page that the address names.

import { Failure, ask, token } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { h, render } from "./dom.js";
import { jobPage } from "./job-page.js";
import { jobsPage } from "./jobs-page.js";
import { libraryPage } from "./library-page.js";
import { outcomes } from "./outcomes.js";
import { button, empty, frame, heading, loading } from "./parts.js";
import { TENANTS, currentRoute, jobsLink, pageLink, takeToken } from "./routes.js";
import { signInPage } from "./sign-in.js";
import { tenantsPage } from "./tenants-page.js";
import { followTheme } from "./theme.js";
import { usagePage } from "./usage-page.js";

/** @import { Page } from "./routes.js" */
/** @import { Session } from "./shapes.js" */

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
/** @type {Session | null} */
let session = null;
/** @type {Page} */
const LOADING = { title: "Loading", sketch: loading };
let page = LOADING;
let pagesShown = 0;

function draw() {
  const bar = session ? { links: links(session), account: account(session) } : {};
  render(app, frame(bar, h("div.page", { key: pagesShown }, outcomes.sketch(), page.sketch())));
}

/** @param {Session} session */
function links({ only_job, scope, is_admin }) {
  if (only_job || scope === "send") return null;
  const route = currentRoute();
  /** @param {string} href @param {string} name @param {boolean} isHere */
  const link = (href, name, isHere) => h("a", { href, "aria-current": isHere && "page" }, name);
  const isTenants = is_admin && route.page === "tenants";
  const [isUsage, isLibrary] = [route.page === "usage", route.page === "library"];
  return h(
    "nav",
    { "aria-label": "Pages" },
    link(jobsLink(route.tenant), "Jobs", !isTenants && !isUsage && !isLibrary),
    link(pageLink("usage", route.tenant), "Usage", isUsage),
    link(pageLink("library", route.tenant), "Library", isLibrary),
    is_admin && link(TENANTS, "Tenants", isTenants),
  );
}

/** @param {Session} session */
function account({ only_job, tenant, scope, release }) {
  const who = scope === "read" ? `${tenant}, read only` : tenant;
  return [
    !only_job && h("span.quiet.wide", { title: `Plimsoll ${release}` }, who),
    button("Sign out", () => signOut(null), { class: "plain" }),
  ];
}

/** @param {Page} next */
function show(next) {
  closeDialogs();
  page.close?.();
  page = next;
  pagesShown += 1;
  // A success has been seen by now, unless it has led to this page.
  outcomes.keep(({ job, lines }) => session !== null && (!lines || job === currentRoute().job));
  document.title = `${page.title} · Plimsoll`;
  draw();
  scrollTo(0, 0);
  // As after loading a document, the keyboard and a screen reader start from the top.
  const first = app.querySelector("[autofocus]") ?? app.querySelector("h1");
  if (first instanceof HTMLElement) first.focus({ preventScroll: true });
}

/** @param {Session} session @returns {Page} */
function pageFor(session) {
  const route = currentRoute();
  const tenant = session.is_admin && route.tenant !== session.tenant ? route.tenant : null;
  if (session.only_job) return jobPage(session, session.only_job, null, draw);
  if (session.scope === "send") {
    const help = "Sign out, and come back with one that has the scope `read` or `deploy`.";
    const why = h("div.card", null, empty("This token can only send records", help));
    return { title: "Nothing to show", sketch: () => [heading("Nothing to show"), why] };
  }
  if (route.page === "job") return jobPage(session, route.job, tenant, draw);
  if (route.page === "usage") return usagePage(tenant, draw);
  if (route.page === "library") return libraryPage(session, tenant, draw);
  if (route.page === "tenants" && session.is_admin) return tenantsPage(draw);
  return jobsPage(session, tenant, draw);
}

/** @param {string} value */
async function signIn(value) {
  token.set(value);
  /** @type {Session} */
  const granted = await ask("GET", "console/session");
  session = granted;
  show(pageFor(granted));
}

/** @param {Failure | null} reason */
function signOut(reason) {
  token.forget();
  session = null;
  show(signInPage(reason, signIn, draw));
}

function navigate() {
  const given = takeToken();
  if (session && !given) return show(pageFor(session));
  const known = given || token.get();
  if (!known) return signOut(null);
  session = null;
  // The last token's page must not go on asking with this one.
  show(LOADING);
  // A host that is away for a moment should not cost the token.
  signIn(known).catch((error) => show(signInPage(Failure.of(error), signIn, draw)));
}

token.onRefused = (failure) => (session ? signOut(failure) : token.forget());
outcomes.onChange = draw;
followTheme(draw);
addEventListener("hashchange", navigate);
draw();
navigate();
