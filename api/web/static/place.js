// Arriving: a link brings its target into view, and Back and reload bring back the reader's place.
//
// A browser remembers a place in pixels. That fails here, where parts are loaded on demand and what lies off
// the screen has only an estimated height. So the tab remembers, for each address, an element and where it stood.

import { all, load, one } from "./parts.js";

const ROWS = ".line, .hunk > div, li, summary";

history.scrollRestoration = "manual";

export function setAddress(url) {
  if (new URL(url, location.href).href !== location.href) history.replaceState(null, "", url);
}

/** The first row on the screen, and its distance from the top. Null at the top of the page. */
export function placeOnScreen() {
  const x = (one(".columns > section") ?? one("main")).getBoundingClientRect().left + 48;
  for (let y = 4; scrollY && y < innerHeight; y += 12) {
    const row = document.elementFromPoint(x, y)?.closest(ROWS);
    if (row && !one(".steps", row)) return { element: row, top: row.getBoundingClientRect().top };
  }
  return null;
}

export function restore({ element, top }) {
  if (element.isConnected) scrollBy(0, element.getBoundingClientRect().top - top);
}

// An element is named by the nearest id above it, and the way down from there.
const pathOf = (element) =>
  element.id ? [element.id] : [...pathOf(element.parentElement), [...element.parentElement.children].indexOf(element)];
const elementAt = ([id, ...steps]) => steps.reduce((parent, step) => parent?.children[step], document.getElementById(id));

function remember() {
  const place = placeOnScreen();
  const state = {
    loaded: all("[data-loaded]").map((part) => [part.id, part.dataset.load]),
    open: all("main details[open]:not(.editor)").map(pathOf),
    place: place && { path: pathOf(place.element), top: place.top },
    scrollY,
  };
  sessionStorage.setItem(location.href, JSON.stringify(state));
}

/** Repeats a scroll while the rows that come onto the screen get their true heights. */
async function settle(scroll) {
  for (let frames = 0, still = 0; still < 3 && frames < 60; frames++) {
    const before = [scrollY, document.body.offsetHeight].join();
    scroll();
    await new Promise(requestAnimationFrame);
    still = before === [scrollY, document.body.offsetHeight].join() ? still + 1 : 0;
  }
}

/** On a phone a line's panel covers the lower half of the window. */
function visibleHeight() {
  const panel = one("#story");
  const isCovering = panel && !panel.hidden && getComputedStyle(panel).position === "fixed";
  return isCovering ? panel.getBoundingClientRect().top : innerHeight;
}

export function bringIntoView(target) {
  const isInView = () => {
    const { top, bottom } = target.getBoundingClientRect();
    return top >= 0 && Math.min(bottom, top + 80) <= visibleHeight();
  };
  if (target.matches("mark")) target.scrollIntoView({ block: "center" }); // inside a long output too
  return settle(() => isInView() || restore({ element: target, top: visibleHeight() / 3 }));
}

async function comeBack({ loaded, open, place, scrollY }) {
  for (const [id, url] of loaded) {
    const part = document.getElementById(id);
    if (!part || (part.matches("[data-loaded]") && part.dataset.load === url)) continue;
    part.dataset.load = url;
    await load(part);
  }
  const wasOpen = new Set(open.map(elementAt));
  all("main details:not(.editor)").forEach((details) => (details.open = wasOpen.has(details)));
  const element = place && elementAt(place.path);
  await settle(() => (element ? restore({ element, top: place.top }) : scrollTo(0, scrollY)));
}

export async function arrive() {
  const isReturn = performance.getEntriesByType("navigation").some(({ type }) => /reload|back_forward/.test(type));
  const state = isReturn && JSON.parse(sessionStorage.getItem(location.href));
  if (state) await comeBack(state);
  addEventListener("pagehide", remember);
  const named = document.getElementById(location.hash.slice(1));
  const target = one(".line.chosen") ?? (state ? null : (one("[data-target] mark") ?? one("[data-target]") ?? named));
  if (target) await bringIntoView(target);
}
