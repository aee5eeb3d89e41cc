// The page is built from nodes, never from markup, so that users' text stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const address = (page, query = {}) => `#${page}?${new URLSearchParams(query)}`;
export const link = (page, query, text) => html("a", { href: address(page, query) }, text);
export const serviceLink = (category, service, name) =>
  link("service", { category, service }, name || service);

export const whole = (number) => number.toLocaleString("en");
export const fixed = (number) => (number === null ? "–" : number.toFixed(2));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const badge = (grade) => html("span", { class: `grade g${grade}` }, grade);
export const note = (...text) => html("p", { class: "faint" }, text);
export const title = (...text) => html("h1", {}, text);
export const grid = (...cards) => html("div", { class: "grid" }, cards);
export const card = (heading, ...content) =>
  html("section", {}, heading && html("h2", {}, heading), content);

export function table(headings, rows, ifEmpty) {
  if (!rows.length) return note(ifEmpty);
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const body = rows.map((cells) => row("td", cells));
  return html("div", { class: "scroll" }, html("table", {}, row("th", headings), body));
}

export const figures = (entries) =>
  html("dl", {}, Object.entries(entries).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value))));

export const field = (text, name, value = "", more = {}) =>
  html("label", {}, text, html("input", { name, value, ...more }));

export function form(action, submit, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  };
  return html("form", { onsubmit }, fields, html("button", {}, action));
}
