// Describe a part of the page as plain objects, and bring the real page into line with them.
// Only what differs is touched, so focus, selection and scroll stay. Nothing is parsed as markup.

/** @typedef {{ tag: string, attributes: Attributes, children: (View | string)[] }} View */
/** @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes */
/** @typedef {(event: any) => unknown} Handler */
/** @typedef {View | string | number | boolean | null | undefined | Contents} Content */
/** @typedef {Content[]} Contents */

const SVG = "http://www.w3.org/2000/svg";
/** @type {WeakMap<Node, View>} */
const drawn = new WeakMap();

/**
 * An element with a `key` is only ever reused for a view with the same key.
 * @type {(tag: string, attributes?: Attributes, ...content: Content[]) => View}
 */
export const h = (tag, attributes = {}, ...content) => ({
  tag,
  attributes,
  children: flat(content),
});

/** @type {(content: Content) => (View | string)[]} */
function flat(content) {
  if (Array.isArray(content)) return content.flatMap(flat);
  // What is left out keeps its place, so that its neighbours are not taken for each other.
  if (content === null || content === undefined || typeof content === "boolean") return [""];
  return [typeof content === "number" ? String(content) : content];
}

/** @type {(parent: Element, content: Content) => void} */
export function draw(parent, content) {
  const spare = Map.groupBy(parent.childNodes, (node) => identity(drawn.get(node) ?? ""));
  const views = flat(content);
  const nodes = views.map((view) => spare.get(identity(view))?.shift() ?? create(view, parent));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, place) => {
    const view = views[place];
    if (typeof view === "string") updateText(node, view);
    else updateElement(/** @type {HTMLElement} */ (node), view);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  });
}

/** @type {(view: View | string) => string} */
const identity = (view) => (typeof view === "string" ? "" : `${view.tag} ${view.attributes.key}`);

/** @type {(view: View | string, parent: Element) => ChildNode} */
function create(view, parent) {
  if (typeof view === "string") return document.createTextNode(view);
  const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @type {(node: Node, text: string) => void} */
function updateText(node, text) {
  if (node.nodeValue === text) return;
  // Replacing a text moves any end of the selection that lies in it.
  const selection = getSelection();
  const ends =
    selection && !selection.isCollapsed ? [selection.anchorNode, selection.focusNode] : [];
  if (!ends.includes(node)) node.nodeValue = text;
}

/** @type {(element: HTMLElement, view: View) => void} */
function updateElement(element, view) {
  const before = drawn.get(element)?.attributes ?? {};
  drawn.set(element, view);
  draw(element, view.children);
  for (const name of Object.keys({ ...before, ...view.attributes })) {
    const value = view.attributes[name];
    if (name === "key" || value === before[name]) continue;
    // A field keeps what was typed in it until the view gives it another value.
    const isField = name === "value" && element.matches("input, select, textarea");
    if (name.startsWith("on") || isField) Reflect.set(element, name, value ?? null);
    // The content security policy allows no style attribute.
    else if (name === "style") element.style.cssText = String(value ?? "");
    else if (value === false || value === null || value === undefined)
      element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @type {(selector: string) => HTMLElement} */
export function element(selector) {
  const found = document.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return found;
}
