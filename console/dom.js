// Pages describe themselves with `h`, and `render` changes only what differs. So focus, selection
// and scrolling survive each refresh. Text only ever becomes a text node.

/**
 * @typedef {Record<string, any>} Props
 * @typedef {{ tag: string, props: Props, children: Child[] }} Sketch
 * @typedef {Sketch | Node | string | number | false | null | undefined | Children} Child
 * @typedef {{ [index: number]: Child, length: number }} Children
 */

const SVG = "http://www.w3.org/2000/svg";
/** The user changes these, so their attributes do not say what they are. */
const PROPERTIES = new Set(["value", "checked", "selected"]);

/** @type {WeakMap<Element, Map<unknown, Node>>} */
const childrenOf = new WeakMap();
/** @type {WeakMap<Element, Props>} */
const propsOf = new WeakMap();

/**
 * @param {string} selector A tag and its classes, such as `p.quiet`.
 * @param {Props | null} [props] Attributes, `on…` handlers, `vars` for CSS's custom properties, and
 *   a `key` that identifies it among its siblings.
 * @param {Child[]} children A real node among them is left as it is.
 * @returns {Sketch}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

/** @param {Element} parent @param {Child[]} children */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  // Moving an element takes its focus away.
  if (focused instanceof HTMLElement && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {Child[]} children */
function patchChildren(parent, children) {
  const before = childrenOf.get(parent);
  /** @type {Map<unknown, Node>} */
  const after = new Map();
  /** @param {Child} child @param {string} place */
  const visit = (child, place) => {
    if (Array.isArray(child)) {
      child.forEach((each, index) => visit(each, `${place}.${index}`));
    } else if (child instanceof Node) {
      after.set(child, child);
    } else if (typeof child === "string" || typeof child === "number") {
      const node = before?.get(place) ?? document.createTextNode("");
      if (node.nodeValue !== String(child)) node.nodeValue = String(child);
      after.set(place, node);
    } else if (child && "tag" in child) {
      const named = `${child.tag} ${child.props.key ?? place}`;
      const key = after.has(named) ? named + place : named;
      const element = /** @type {Element} */ (before?.get(key) ?? create(child.tag, parent));
      patchChildren(element, child.children);
      patchProps(element, child.props);
      after.set(key, element);
    }
  };
  visit(children, "");

  for (const [key, node] of before ?? []) {
    if (!after.has(key) && node.parentNode === parent) parent.removeChild(node);
  }
  let next = parent.firstChild;
  for (const node of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  childrenOf.set(parent, after);
}

/** @param {string} tag @param {Element} parent */
function create(tag, parent) {
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

/** @param {any} element @param {Props} props */
function patchProps(element, props) {
  const before = propsOf.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || value === before[name]) continue;
    if (name === "vars") {
      for (const each in value) element.style.setProperty(`--${each}`, value[each]);
    } else if (name.startsWith("on") || PROPERTIES.has(name)) {
      if (element[name] !== value) element[name] = value ?? null;
    } else if (value == null || (value === false && !name.startsWith("aria-"))) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
  propsOf.set(element, props);
}
