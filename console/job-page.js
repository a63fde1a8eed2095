// A job on a host: its view, kept fresh, and the commands that the token allows.

import { ask, query } from "./api.js";
import { openPost, openRollback, openStart, openStop } from "./commands.js";
import { openDeploy } from "./deploy.js";
import { h } from "./dom.js";
import { JobView } from "./job-view.js";
import { KeyCard } from "./key-state.js";
import { button, empty, failureNotice, heading, loading, stateBadge } from "./parts.js";
import { Poll } from "./poll.js";
import { jobsLink } from "./routes.js";
import { SavepointsCard } from "./savepoints.js";
import { ShadowCard } from "./shadow.js";

/** @import { Session, View } from "./shapes.js" */

const AT_REST = new Set(["stopped", "finished", "failed"]);
/** To posts. */
const CLOSED = new Set(["draining", "finished"]);

/**
 * @param {Session} session @param {string} name @param {string | null} tenant @param {() => void} draw
 * @returns {import("./routes.js").Page}
 */
export function jobPage(session, name, tenant, draw) {
  const jobView = new JobView(draw, () => poll.refresh());
  const keyCard = new KeyCard(name, tenant, draw);
  const load = () => ask("GET", `console/job${query({ name, step: jobView.step, tenant })}`);
  /** @type {Poll<View>} */
  const poll = new Poll(1000, load, draw);
  const savepoints = new SavepointsCard(name, tenant, draw, poll.refresh);
  const shadow = new ShadowCard(name, tenant, draw, poll.refresh);

  /** @param {View} view */
  function commands(view) {
    const done = poll.refresh;
    const takesPosts = view.http_sources.length > 0 && !CLOSED.has(view.state);
    return h(
      "div.tools",
      null,
      takesPosts && button("Post records", () => openPost(view, tenant, done)),
      AT_REST.has(view.state) && button("Start", () => openStart(view, tenant, done)),
      // The host may keep trying a job that has failed.
      (!AT_REST.has(view.state) || view.state === "failed") &&
        button("Stop", () => openStop(view, tenant, done)),
      view.versions.length > 1 && button("Roll back", () => openRollback(view, tenant, done)),
      button("Deploy a new version", () => openDeploy({ session, tenant, name }, done), {
        class: "primary",
      }),
    );
  }

  function sketch() {
    const { answer: view, failure } = poll;
    if (failure?.status === 404 && !session.only_job) {
      const title = view ? "This job has been removed" : "There is no such job";
      const back = h("a.button", { href: jobsLink(tenant) }, "See all jobs");
      const help = "If one is deployed under this name, it appears here.";
      return [heading(name), h("div.card", null, empty(title, help, back))];
    }
    const hasEnded = session.only_job && failure?.status === 0;
    const why = hasEnded ? { message: "the run has ended, or cannot be reached" } : failure;
    if (!view) return [heading(name), failureNotice(why) ?? loading()];
    const facts = [
      view.versions[0] && `Version ${view.versions[0].number}`,
      tenant && `Tenant ${tenant}`,
    ];
    return [
      heading(
        name,
        stateBadge(failure ? "unknown" : view.state),
        h("span.quiet", null, facts.filter(Boolean).join(" · ")),
        session.scope === "deploy" && !session.only_job && commands(view),
      ),
      failureNotice(why, "This is the last that it said."),
      savepoints.trialNotice(),
      shadow.sketch(view, session.scope === "deploy"),
      jobView.sketch(view, session.scope === "read" && !session.only_job),
      !session.only_job && keyCard.sketch(view),
      !session.only_job && savepoints.sketch(view.now, session.scope === "deploy", !failure),
    ];
  }

  function close() {
    poll.stop();
    shadow.close();
    jobView.close();
    savepoints.close();
  }

  return { title: name, sketch, close };
}
