// Requests to the API. The key lasts as long as the tab.

/** @import { Routes } from "#api" */
/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Query */

const TIMEOUT_MILLISECONDS = 20_000;
const DOWNLOAD_MILLISECONDS = 600_000;

export class Refusal extends Error {
  /** @param {string} message @param {number} status It is 0 when there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether asking again may help. A request to change something may have had its effect. */
  get isPassing() {
    return this.status === 0 || this.status >= 500;
  }
}

export const storedKey = () => sessionStorage.getItem("key") ?? "";

/** @type {(query: Query) => URLSearchParams} */
export function parameters(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, String(one)]),
  );
  return new URLSearchParams(pairs.filter(([, value]) => value !== ""));
}

/** @type {(path: string, options?: RequestInit, key?: string) => Promise<Response>} */
async function request(path, options = {}, key = storedKey()) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (key) headers.set("Authorization", `Bearer ${key.replace(/[^ -~]/g, "?")}`);
  const signal = AbortSignal.timeout(TIMEOUT_MILLISECONDS);
  const response = await fetch(`v1/${path}`, { signal, ...options, headers }).catch(silence);
  if (response.ok) return response;
  // A proxy's own errors are not JSON.
  const problem = await response.json().catch(() => ({}));
  // The reason for refusing an event may end by quoting the whole of it.
  const reason = problem.refused?.[0].reason.replace(/, got \{.*/s, "");
  throw new Refusal(
    reason ?? problem.detail ?? `The server answered ${response.status}.`,
    response.status,
  );
}

/** @type {() => never} */
function silence() {
  throw new Refusal("The API is not answering.", 0);
}

/** @type {<Path extends keyof Routes>(path: Path, query?: Query) => Promise<Routes[Path]>} */
export const get = async (path, query = {}) =>
  (await request(`${path}?${parameters(query)}`)).json().catch(silence);

/** @type {<Path extends keyof Routes>(path: Path, body: object) => Promise<Routes[Path]>} */
export const post = async (path, body) =>
  (await request(path, { method: "POST", body: JSON.stringify(body) })).json().catch(silence);

/** Keep a key only if the API takes it. @type {(key: string) => Promise<void>} */
export async function useKey(key) {
  await request("key", {}, key);
  sessionStorage.setItem("key", key);
}

/** @type {(path: string, query: Query, name: string) => Promise<void>} */
export async function download(path, query, name) {
  const signal = AbortSignal.timeout(DOWNLOAD_MILLISECONDS);
  const response = await request(`${path}?${parameters(query)}`, { signal });
  const href = URL.createObjectURL(await response.blob().catch(silence));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}
