// Every page works without scripts. They save whole page loads, keep the reader's place and keep pages current.

import { keepCurrent, reportZone, showInReadersZone } from "./live.js";
import { all, fetchPage, isAway, load, on, one } from "./parts.js";
import { arrive, bringIntoView, setAddress } from "./place.js";

on("keydown", "body", (_, event) => {
  if (event.key === "Escape") {
    one(".menu[open]")?.removeAttribute("open");
    one("[data-close]")?.click();
  } else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    one("[role=search] [name=q]")?.select();
  }
});

on("click", "body", (_, event) => {
  if (!event.target.closest(".menu")) one(".menu[open]")?.removeAttribute("open");
});

on("click", "[data-copy]", async (button) => {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  await (navigator.clipboard?.writeText(code.textContent) ?? document.execCommand("copy"));
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// Forms.

// The browser's error page would take what was typed with it.
on("submit", "form[method=post]", (_, event) => isAway() && event.preventDefault());
for (const type of ["online", "offline"]) {
  addEventListener(type, () => document.body.classList.toggle("away", !navigator.onLine));
}

on("toggle", ".editor[open]", (editor) => {
  if (!one("form :focus", editor)) one("textarea", editor).focus({ preventScroll: true });
});

on("click", "[data-cancel]", (button) => {
  button.closest("details").open = false;
  one("summary", button.closest("details")).focus();
});

// A browser may keep a whole page for Back, with its forms as they were left and its content as it was.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// A session's prompts.

on("click", ".turn > summary", ({ parentElement: turn }) => {
  const other = all(".turn[open]").findLast((open) => open !== turn);
  setAddress((turn.open ? other : turn)?.dataset.address ?? one("main").dataset.live);
});

on("toggle", ".turn", (turn) => {
  if (turn.open && !one(".opened[data-loaded]", turn)) load(one(".opened", turn));
});

on("click", ".more:not([data-loaded]) > .pager a", async (link, event) => {
  event.preventDefault();
  const part = link.closest(".more");
  if (!(await load(part))) return;
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
});

// A file's lines.

function mark(lines) {
  all(".line.chosen").forEach((line) => line.classList.remove("chosen"));
  lines.forEach((line) => line.classList.add("chosen"));
  const numbers = [...new Set([lines[0], lines.at(-1)])].map((line) => line && one("a", line).textContent);
  const withLine = (address) => {
    const url = new URL(address, location.href);
    if (lines.length) url.searchParams.set("line", numbers.join("-"));
    else url.searchParams.delete("line");
    return url;
  };
  all("a[data-keeps-line]").forEach((link) => (link.href = withLine(link.href)));
  one("input[data-keeps-line]").value = numbers.join("-");
  setAddress(withLine(one(".source").dataset.address));
}

async function choose(line, isRange) {
  const lines = all(".line");
  const ends = [line, (isRange && one(".line.chosen")) || line].map((end) => lines.indexOf(end));
  mark(lines.slice(Math.min(...ends), Math.max(...ends) + 1));
  focusLine(one("a", line));
  const { search } = location;
  const story = await fetchPage(`/file/line${search}`);
  if (search !== location.search) return;
  // The answer for another line must not stay beside this one.
  one("#story").replaceChildren(...(story ? story.body.childNodes : ["This line’s history could not be loaded."]));
  one("#story").hidden = false;
  one(".following").scrollTop = 0;
  bringIntoView(line);
}

function focusLine(link) {
  const stop = one(".line > a[href]:not([tabindex])");
  link.href = stop.href.replace(/\d+$/, link.textContent);
  stop.tabIndex = -1;
  link.removeAttribute("tabindex");
  link.focus();
}

on("click", ".line", (line, event) => {
  if (!event.target.closest("a") && !getSelection().isCollapsed) return;
  event.preventDefault();
  choose(line, event.shiftKey);
});

on("keydown", ".line > a", (link, event) => {
  const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -30, PageDown: 30 }[event.key];
  if (!step) return;
  event.preventDefault();
  const links = all(".line > a");
  focusLine(links[Math.max(links.indexOf(link) + step, 0)] ?? links.at(-1));
});

on("click", "[data-close]", () => {
  one("#story").hidden = true;
  one(".line.chosen > a")?.focus();
  mark([]);
});

async function colourTheRest(source) {
  const fresh = await fetchPage(source.dataset.colours);
  const coloured = fresh ? all(".line > code", fresh) : [];
  const selection = getSelection();
  all(".line > code", source).forEach((code, index) => {
    const isSelected = !selection.isCollapsed && selection.containsNode(code, true);
    if (coloured[index]?.textContent === code.textContent && !isSelected) code.replaceChildren(...coloured[index].childNodes);
  });
  delete source.dataset.colours;
}

const opened = location.href;
if (one("main[data-address]")) setAddress(one("main").dataset.address + location.hash);
reportZone();
if (one("main[data-pulse]")) keepCurrent();
await arrive();
await showInReadersZone(opened);
all("[data-colours]").forEach(colourTheRest);
