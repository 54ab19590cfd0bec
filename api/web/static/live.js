// An open page watches the server, and takes in what arrives. A hidden page asks nothing.

import { all, fetchPage, one, update } from "./parts.js";
import { placeOnScreen, restore, setAddress } from "./place.js";

const POLL_MS = 2000;
const STALE_MS = 60_000; // a session stops being active, and a rate falls, with no event to say so
const AIMING_MS = 800;

const main = one("main");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));

// Nothing moves under a pointer that is pressed, or on its way to a link.
let isPressed = false;
let movedAt = -Infinity;
addEventListener("pointerdown", () => (isPressed = true));
addEventListener("pointermove", (event) => {
  isPressed = event.buttons > 0;
  if (event.movementX || event.movementY) movedAt = Date.now();
});
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (isPressed = false));

async function pointerRests() {
  while (isPressed || Date.now() - movedAt < AIMING_MS) await pause(200);
}

function takeIn(pairs) {
  const hovered = all(".live li:hover").at(-1);
  const place = hovered ? { element: hovered, top: hovered.getBoundingClientRect().top } : placeOnScreen();
  for (const [part, fresh] of pairs) update(part, fresh);
  if (place) restore(place);
}

async function refresh() {
  const fresh = await fetchPage(main.dataset.live);
  if (!fresh) return false;
  await pointerRests();
  const pairs = all(".live").map((part) => [part, fresh.getElementById(part.id)]);
  if (pairs.some(([, part]) => !part)) location.reload();
  else takeIn(pairs);
  return true;
}

export async function keepCurrent() {
  let { pulse } = main.dataset;
  let refreshedAt = Date.now();
  for (let rest = POLL_MS; ; ) {
    await pause(rest);
    if (document.hidden) continue;
    const beat = (await fetchPage("/pulse", 5000))?.body.textContent;
    const began = Date.now();
    if (beat && main.dataset.live && (beat !== pulse || began - refreshedAt > STALE_MS) && (await refresh())) {
      [pulse, refreshedAt] = [beat, began];
    }
    // A page that is dear to make is asked for less often.
    rest = Math.min(Math.max(POLL_MS, 4 * (Date.now() - began)), 3 * POLL_MS);
  }
}

export function reportZone() {
  document.cookie = `backstory_zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;
}

/** A browser's first page is made without knowing its zone. It is made again, unless the reader has moved on. */
export async function showInReadersZone(url) {
  if ((main.dataset.readersZone ?? zone) === zone) return;
  const shown = location.href;
  const fresh = await fetchPage(url);
  await pointerRests();
  if (!fresh || location.href !== shown) return;
  takeIn([[main, one("main", fresh)]]);
  Object.assign(main.dataset, one("main", fresh).dataset);
  if (main.dataset.address) setAddress(main.dataset.address + location.hash);
}
