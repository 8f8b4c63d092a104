"use strict";

const byId = (id) => document.getElementById(id);
let stepColours = new Map();

// The only way into the page. Strings become text nodes, so no name or diagnostic is ever parsed.
function make(tag, { style, ...properties }, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  element.append(...children.flat());
  return element;
}

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${(ms / 3600e3).toFixed(1)} h`;
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

const percent = (part, whole) => (whole ? `${Math.floor((100 * part) / whole)}%` : "–");
const share = (part, whole) => `${(100 * part) / (whole || 1)}%`;
const moment = (ms) => new Date(ms).toLocaleString([], {
  month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const words = (...parts) => parts.filter(Boolean).join(" ");
const faint = (text) => make("p", { className: "faint" }, text);
const tile = (label, value, note) => make("div", {}, faint(label), make("b", {}, value), make("small", {}, note));
const card = (title, note, ...body) => make("section", {}, make("h2", {}, title, make("small", {}, note)), ...body);
const wide = (section) => Object.assign(section, { className: "wide" });
const colourOf = (step) => (stepColours.has(step) ? `var(--step${stepColours.get(step)})` : "var(--other)");
const meter = (part, whole, background = "") =>
  make("div", { className: "meter", style: { width: share(part, whole), background } });
const path = (name) => make("span", { title: name }, name.split(/[\\/]/).slice(-2).join("/"));

function legend(entries) {
  const key = ([name, background]) => make("span", {}, make("i", { style: { background } }), name);
  return make("div", { className: "legend" }, [...entries].map(key));
}

function table(heads, rows, ifEmpty) {
  if (!rows.length) return faint(ifEmpty);
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, row("th", heads), rows.map((cells) => row("td", cells)));
}

function costs(heads, rows, ifEmpty) {
  const cells = (row) => [[path(row.name), meter(row.ms, rows[0].ms)], row.count, duration(row.ms)];
  return table(heads, rows.map(cells), ifEmpty);
}

function steps(rows) {
  const cells = ({ name, count, ms }) => {
    const [step, architecture] = name.split("\n");
    return [[words(step, architecture), meter(ms, rows[0].ms, colourOf(step))], count, duration(ms)];
  };
  return table(["Step", "Runs", "Time"], rows.map(cells), "Nothing had to run.");
}

function kindOf(bar) {
  if (bar.outcome.endsWith("hit")) return ["hit", "var(--hit)"];
  if (bar.outcome === "failed" || bar.outcome === "error") return ["failed", "var(--bad)"];
  return stepColours.has(bar.step) ? [bar.step, colourOf(bar.step)] : ["other", "var(--other)"];
}

function timeline(title, { bars, start, end, omitted }) {
  if (!bars.length) return wide(card(title, "", faint("Nothing has run yet.")));
  const span = Math.max(end - start, 1);
  const places = [...new Set(bars.map((bar) => bar.place))].sort().map((place) => {
    const own = bars.filter((bar) => bar.place === place);
    const lanes = 1 + Math.max(...own.map((bar) => bar.lane));
    const pitch = Math.max(2, Math.min(22, Math.floor(260 / lanes)));
    const height = `${pitch - (pitch > 8 ? 2 : 1)}px`;
    const draw = (bar) => {
      const label = words(bar.step, bar.architecture, bar.name);
      const style = { left: share(bar.start - start, span), width: share(bar.ms, span), top: `${bar.lane * pitch}px`,
                      height, lineHeight: height, background: kindOf(bar)[1] };
      const fits = pitch >= 14 && bar.ms > span / 25;
      const tip = `${label}: ${bar.outcome}, ${duration(bar.ms)}`;
      return make("div", { className: "bar", style, title: tip }, fits ? label : "");
    };
    return make("div", { className: "place" }, make("span", { title: place }, place),
                make("div", { className: "lanes", style: { height: `${lanes * pitch}px` } }, own.map(draw)));
  });
  const ticks = [0, 1, 2, 3, 4].map((tick) => make("span", {}, tick ? duration((span * tick) / 4) : "0"));
  return wide(card(title, words(moment(start), omitted && `· without the ${omitted} shortest`),
                   legend(new Map(bars.map(kindOf).sort())), places,
                   make("div", { className: "place" }, make("span", {}), make("div", { className: "axis" }, ticks))));
}

function hitRate(periods, note) {
  if (!periods.length) return card("Hit rate over time", "", faint("Nothing has been looked up yet."));
  const column = ([start, hits, misses]) =>
    make("div", { title: `${moment(start)}: ${hits} of ${hits + misses}`,
                  style: { background: hits + misses ? "var(--miss)" : "" } },
         make("div", { style: { height: share(hits, hits + misses) } }));
  const ends = [periods[0], periods.at(-1)].map(([start]) => make("span", {}, moment(start)));
  return card("Hit rate over time", note, legend([["hits", "var(--hit)"], ["misses", "var(--miss)"]]),
              make("div", { className: "columns" }, periods.map(column)),
              make("div", { className: "axis" }, ends));
}

function running(live) {
  const cells = (row) => [
    [path(row.name), make("small", {}, words(row.step, row.architecture, live.role === "daemon" && `· ${row.place}`))],
    duration(Math.max(live.now - row.start, 0)),
  ];
  const oldest = live.running.sort((first, second) => first.start - second.start).slice(0, 8);
  return card("Running now", oldest.length < live.running.length ? "the longest 8" : "",
              table(["", "For"], oldest.map(cells), "Idle."));
}

function causes(rows) {
  const cells = (row) => [
    [make("b", {}, words(row.is_bypass && "bypass:", row.kind.replaceAll("_", " "))), " ", path(row.name),
     make("small", {}, row.remedy)],
    row.count, duration(row.ms),
  ];
  return card("Causes of misses", "last build", table(["Cause", "Compiles", "Time"], rows.map(cells), "It had none."));
}

function workers(live, past) {
  const load = new Map(Object.entries(live.load));
  const newcomers = [...load.keys()].filter((name) => !past.places.some((place) => place.name === name));
  const places = [...past.places, ...newcomers.map((name) => ({ name, count: 0, ms: 0, lanes: 0 }))];
  const cells = (place) => [
    [place.name, meter(place.ms, places[0].ms)],
    load.get(place.name) ?? 0, place.lanes, place.count, duration(place.ms),
  ];
  return card("Workers", "last build",
              table(["", "Now", "Peak", "Runs", "Busy"], places.map(cells), "Nothing had to run."));
}

function failures(rows) {
  const entry = (row) => make("div", {}, make("b", { className: "bad" }, row.name), make("pre", {}, row.message));
  return rows.length ? [wide(card("Failures", "last build", rows.map(entry)))] : [];
}

// Each card is what it depends on and how it is made.
function daemonPage(live, past) {
  const { hit = 0, miss = 0, bypass = 0, failed = 0, saved_us = 0 } = past.counts;
  return {
    subject: "this machine's builds",
    tiles: [
      tile("Last build's hit rate", percent(hit, hit + miss), `${hit} hit, ${miss} missed`),
      tile("Last build", duration(past.end - past.start), `${failed} failed, ${bypass} bypassed`),
      tile("Compile time saved", duration(saved_us / 1000), `${duration(live.saved_us / 1000)} in all`),
      tile("Hit rate in all", percent(live.hits, live.hits + live.misses), `${size(live.size)} cached`),
      tile("Compiling", live.running_count, live.running_count ? "now" : "idle"),
    ],
    cards: [
      [[past.bars, past.omitted], () => timeline("Last build", past)],
      ...failures(past.failures).map((section) => [past.failures, () => section]),
      [[live.running, live.running.length && live.now], () => running(live)],
      [past.causes, () => causes(past.causes)],
      [past.steps, () => card("Steps", "last build", steps(past.steps))],
      [past.history, () => hitRate(past.history, "")],
      [past.files, () => card("Costliest files", "all history",
        costs(["Source", "Misses", "Time"], past.files, "No misses yet."))],
      [past.headers, () => card("Costliest headers", "all history",
        costs(["Changed header", "Misses", "Time"], past.headers, "No header has caused a miss."))],
      [[live.load, past.places], () => wide(workers(live, past))],
    ],
  };
}

function workerPage(live, past) {
  const { slots, queued, action_cache: { hit, miss }, disk, traffic, tools, ...rest } = live.statistics;
  const rows = Object.entries(tools).map(([name, tool]) => (
    { name, count: tool.succeeded + tool.failed + tool.error + tool.cancelled, ms: 1000 * tool.busy_seconds }));
  return {
    subject: `worker ${live.name}, up for ${duration(1000 * rest.uptime_seconds)}`,
    tiles: [
      tile("Slots in use", `${rest.running} / ${slots}`, `${queued} queued`),
      tile("Action cache's hit rate", percent(hit, hit + miss), `${hit} hit, ${miss} missed`),
      tile("Disk", size(disk.used_bytes), `of ${size(disk.limit_bytes)}`),
      tile("Received", size(traffic.bytes_received), "before compression"),
      tile("Sent", size(traffic.bytes_sent), "before compression"),
    ],
    cards: [
      [past.bars, () => timeline("Recent actions", past)],
      [[live.running, live.running.length && live.now], () => running(live)],
      [rows, () => card("Tools", "since the start", steps(rows.sort((first, second) => second.ms - first.ms)))],
      [past.history, () => hitRate(past.history, "minutes with lookups")],
    ],
  };
}

// Cards that have not changed stay, with the reader's selection and tooltip.
let shown = [];
function show({ live, past }) {
  stepColours = new Map(Object.entries(live.colours));
  const page = (live.role === "worker" ? workerPage : daemonPage)(live, past);
  byId("subject").textContent = page.subject;
  byId("tiles").replaceChildren(...page.tiles);
  const cards = byId("cards");
  if (page.cards.length !== shown.length) {
    cards.replaceChildren(...page.cards.map(() => make("section", {})));
    shown = [];
  }
  shown = page.cards.map(([facts, build], at) => {
    const key = JSON.stringify(facts);
    if (key !== shown[at]) cards.children[at].replaceWith(build());
    return key;
  });
}

const setState = (textContent, className = "") => Object.assign(byId("state"), { textContent, className });

let token = location.hash.slice(1);
let timer;
async function refresh() {
  clearTimeout(timer);
  try {
    const response = await fetch("data", { headers: token ? { Authorization: `Bearer ${token}` } : {} });
    byId("login").hidden = response.status !== 401;
    if (response.status === 401) return setState(token ? "wrong token" : "needs a token", "bad");
    if (!response.ok) throw new Error(`status ${response.status}`);
    show(await response.json());
    setState("live");
  } catch (error) {
    setState(`no answer: ${error.message}`, "bad");
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, 1500);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  refresh();
});
addEventListener("hashchange", () => {
  token = location.hash.slice(1);
  refresh();
});
refresh();
