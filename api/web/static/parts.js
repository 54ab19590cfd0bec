// Asking the server, and bringing parts of a page up to date without disturbing the reader.

// A form that is being filled in, and what the page's own address marked, are not in a fresh copy.
const KEPT = ".editor[open], [data-kept]";

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

export function on(type, selector, handle) {
  const listen = (event) => {
    const target = event.target.closest?.(selector);
    if (target && !event.ctrlKey && !event.metaKey && !event.altKey) handle(target, event);
  };
  document.addEventListener(type, listen, true);
}

export const isAway = () => document.body.classList.contains("away");

/** The page or part at an address, or null. When the server fails, the notice in base.html says so. */
export async function fetchPage(url, patienceMs = 30_000) {
  let reply, text;
  try {
    reply = await fetch(url, { signal: AbortSignal.timeout(patienceMs) });
    text = await reply.text();
  } catch {
    reply = null;
  }
  if (reply?.status === 401) location.reload();
  const isGone = !reply || reply.status > 500;
  document.body.classList.toggle("away", isGone);
  if (!isGone) one("#away time").textContent = new Date().toTimeString().slice(0, 5);
  return reply?.ok ? new DOMParser().parseFromString(text, "text/html") : null;
}

/**
 * Makes an element's children like those of a fresh copy, and touches only what differs. So the focus, a
 * selection and what the reader opened all stay. Children are matched by their ids, else by their order.
 */
export function update(element, fresh) {
  const keyOf = (node) => node.id || node.nodeName;
  const spare = Map.groupBy(element.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) if (!isSelected(node) && !node.matches?.(KEPT)) node.remove();
  let next = element.firstChild;
  for (const [old, node] of pairs) {
    // An element that is moved loses its focus and selection, so what stands in its way moves instead.
    const liesAhead = old?.tagName && next?.compareDocumentPosition(old) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (old === next || liesAhead) next = old.nextSibling;
    else element.insertBefore(old ?? node, next);
    if (old && !old.isEqualNode(node)) updateNode(old, node);
  }
}

function updateNode(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (!isSelected(old)) old.data = fresh.data;
  } else if (old.matches("[data-loaded]") && !fresh.matches("[data-loaded]")) {
    if (old.dataset.revision !== fresh.dataset.revision) load(old, fresh.dataset.revision);
  } else if (!old.matches(KEPT)) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open") continue;
      if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
      else old.removeAttribute(name);
    }
    update(old, fresh);
  }
}

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

/** Fills an element from the address in its `data-load`. Until that works, its plain link stays. */
export async function load(part, revision = part.dataset.revision) {
  const fresh = await fetchPage(part.dataset.load);
  if (!fresh) return false;
  all("[autofocus]", fresh).forEach((target) => target.removeAttribute("autofocus"));
  if (!part.matches("[data-loaded]")) part.replaceChildren();
  update(part, fresh.body);
  Object.assign(part.dataset, { loaded: "", revision });
  return true;
}
