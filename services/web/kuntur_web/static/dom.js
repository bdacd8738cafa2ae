// Making elements and keeping them up to date. Text only ever becomes a text node.

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "onpointermove", "onpointerleave", "onkeydown", "onblur"];

/** h("td.number", {title}, ...children). Attributes are optional; empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

/** Changes only what differs, so that focus, selected text and open details outlast a refresh. */
export function patch(parent, ...children) {
  const present = [...parent.childNodes];
  const wanted = nodes(children);
  wanted.forEach((node, index) => {
    if (index < present.length) morph(present[index], node);
    else parent.append(node);
  });
  present.slice(wanted.length).forEach((node) => node.remove());
}

function morph(node, wanted) {
  if (node.nodeName !== wanted.nodeName) return node.replaceWith(wanted);
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = wanted.style.cssText;
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  for (const name of HANDLERS) node[name] = wanted[name];
  patch(node, ...wanted.childNodes);
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}
