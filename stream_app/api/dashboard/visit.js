// A visit is one entry of the browser's history: a page, its query, and the reader's place on it.

/** @import { Routes } from "#api" */
/** @import { Query } from "./client.js" */
/** @import { Content } from "./view.js" */
/** @typedef {{ title: string, body: Content, isStill?: boolean }} Sheet A still one is drawn once. */
/** @typedef {(visit: Visit) => Promise<Sheet>} Page */

import { get, parameters, Refusal } from "./client.js";

const MOST_VISITS = 50;
/** @type {Map<string, Visit>} */
const visits = new Map();
const token = () => Math.random().toString(36).slice(2);

export class Visit {
  /** It names the fixed order of the page's list. */
  listing = token();
  /** Until then the list is made anew each time, so that what was just added comes to show. */
  relistUntil = 0;
  /** @type {Sheet | undefined} */
  sheet;
  /** When every figure on the sheet was last read. */
  readAt = 0;
  /** Why some figures could not be read this time. */
  problem = "";
  scroll = 0;
  /** The address of the link by which the reader left. */
  leftBy = "";
  /** @type {Map<string, any>} */
  #answers = new Map();

  /** @param {string} hash */
  constructor(hash) {
    const [name, ...query] = hash.slice(1).split("?");
    this.hash = hash;
    this.name = name;
    /** @type {Record<string, string | undefined>} */
    this.query = Object.fromEntries(new URLSearchParams(query.join("?")));
  }

  /**
   * Get an answer or, while there is an outage, the last one.
   * @template {keyof Routes} Path
   * @param {Path} path @param {Query} query @returns {Promise<Routes[Path]>}
   */
  async read(path, query = {}) {
    const name = `${path}?${parameters({ ...query, listing: null })}`;
    try {
      this.#answers.set(name, await get(path, query));
    } catch (error) {
      if (!(error instanceof Refusal && error.isPassing && this.#answers.has(name))) throw error;
      this.problem = error.message;
    }
    return this.#answers.get(name);
  }

  /**
   * Get an answer that is costly, or whose rows must not move, and keep it until `relist`.
   * @template {keyof Routes} Path
   * @param {Path} path @param {Query} query @returns {Promise<Routes[Path]>}
   */
  async once(path, query) {
    const name = `${path} ${this.listing}`;
    if (!this.#answers.has(name)) this.#answers.set(name, await get(path, query));
    return this.#answers.get(name);
  }

  /** Forget the order of the list. */
  relist() {
    this.listing = token();
  }
}

/** Return the visit of the present entry of the history. */
export function currentVisit() {
  const known = visits.get(history.state);
  if (known) return known;
  const visit = new Visit(location.hash);
  history.replaceState(token(), "");
  visits.set(history.state, visit);
  for (const old of [...visits.keys()].slice(0, -MOST_VISITS)) visits.delete(old);
  return visit;
}

/** @type {(page: string, query?: Query) => string} */
export const address = (page, query = {}) => `#${page}?${parameters(query)}`.replace(/\?$/, "");

/** Go to a page, or stay on this one with another query. @type {(page: string, query?: Query, listing?: string) => void} */
export function go(page, query = {}, listing = token()) {
  const hash = address(page, query);
  history[hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  currentVisit().listing = listing;
  dispatchEvent(new Event("visit"));
}

/** Read the page's figures again now. */
export const reread = () => dispatchEvent(new Event("reread"));
