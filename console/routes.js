// Pages are named in the URL's fragment, so the host serves one document.

import { query } from "./api.js";

/**
 * @typedef {{ page: string, job: string, tenant: string | null }} Route
 * @typedef {{ title: string, sketch: () => import("./dom.js").Child, close?: () => void }} Page
 */

export const TENANTS = "#/tenants";

/** @param {string | null} tenant */
export const jobsLink = (tenant) => `#/${query({ tenant })}`;

/** @param {"usage" | "library"} page @param {string | null} tenant */
export const pageLink = (page, tenant) => `#/${page}${query({ tenant })}`;

/** A job's name needs no escaping. @param {string} name @param {string | null} tenant */
export const jobLink = (name, tenant) => `#/jobs/${name}${query({ tenant })}`;

/** @returns {Route} */
export function currentRoute() {
  const [path, search] = location.hash.split("?");
  const job = /^#\/jobs\/(.+)/.exec(path)?.[1] ?? "";
  const page = job ? "job" : (/^#\/(tenants|usage|library)$/.exec(path)?.[1] ?? "jobs");
  return { page, job, tenant: new URLSearchParams(search).get("tenant") };
}

/** Removes `#token=…` from the address and from this entry of the history, and returns it. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) history.replaceState(null, "", location.pathname + location.search);
  return token;
}
