// The live page. It asks the sink for its state every few seconds, and for the chosen node's history when that changes.

const POLL_MS = 2000, PATIENCE_MS = 15000, HOUR_MS = 3600e3, DAY_MS = 24 * HOUR_MS, MOST_NAMED = 12;
const SPANS = {Day: DAY_MS, Week: 7 * DAY_MS, Month: 30 * DAY_MS, All: Infinity};
// Charts show times as UTC, so all are moved by the reader's present offset from that.
const OFFSET_MS = -60e3 * new Date().getTimezoneOffset();
const ZONE = "UTC" + (OFFSET_MS ? (OFFSET_MS < 0 ? "−" : "+") + timeWords(Math.abs(OFFSET_MS)).slice(11, 16) : "");
const clock = ms => timeWords(ms + OFFSET_MS);

const {names, quantities} = data, everyNode = upTo(names.length);
let now = null, version = -1, link = "waiting", node = 0, quantity = 0;
// How far back the chart follows the latest round. It is null after a zoom of the reader's own.
let span = Object.values(SPANS).find(ms => ms >= 100 * data.period);
let asked = "", loading = Promise.resolve(), ownView = "", shownRange = null;

const values = () => now.quantities[quantity];
const isRead = at => known(values().readings[at]);
const valueWords = at => isRead(at) ? number(values().readings[at], 6, quantities[quantity].unit)
  : plusMinus(values().estimates[at], values().std[at], quantities[quantity].unit);
const inAlarm = place => everyNode.filter(at => known(now.quantities[place].alarms[at]));
const plural = (some, one, many) => `${count(some)} ${some === 1 ? one : many}`;
const named = (place, words) => quantities.length > 1 ? `${quantities[place].name} ${words}` : words;

function ago(ms) {
  const seconds = (now.time - ms) / 1000;
  if (!known(ms)) return "never";
  if (seconds <= 0) return "this round";
  const [size, unit] = [[2 * 86400, "days"], [2 * 3600, "h"], [2 * 60, "min"]].find(([least]) => seconds >= least) ?? [2, "s"];
  return `${Math.round(2 * seconds / size)} ${unit} ago`;
}

const troubles = at => [
  ...now.quantities.flatMap((each, place) => [known(each.alarms[at]) && named(place, "alarm"), each.lapsed.includes(at) && !now.late.includes(at) && named(place, "guarantee lapsed")]),
  now.late.includes(at) && "late", now.low.includes(at) && "low battery",
].filter(Boolean);

const across = Math.ceil(Math.sqrt(1.5 * names.length));
const map = quantities.length && nodeMap("map", {
  names, places: data.places ?? everyNode.map(at => [at % across, -Math.floor(at / across)]), metres: Boolean(data.places),
  marks: {
    read: {name: "read this round", colour: INK},
    alarm: {name: "alarm", colour: RED, marker: "triangle"},
    late: {name: "late", colour: RED, marker: "x"},
    low: {name: "low battery", colour: PURPLE, marker: "square"},
  },
  tip: at => [names[at], ...now ? [valueWords(at), ...troubles(at)] : []],
  pick: choose,
});
const series = quantities.length && seriesChart("series", {
  marks: {alarm: {name: "in alarm", colour: RED, marker: "triangle", size: 6}},
  moved() {
    if (!shownRange || ownView === String(series.view())) return;
    const [from, to] = series.view(), [first, last] = shownRange;
    span = from <= first && to >= last ? Infinity : null;
    loadHistory();
  },
});
const nodeTable = table("nodes", quantities.length ? reveal : null);

function choose(at) {
  node = at;
  show();
}

function reveal(at, place = quantity) {
  node = at;
  byId("quantities").children[place].click();
  byId("node").closest("section").scrollIntoView({block: "nearest"});
}

function wholeRange() {
  const margin = Math.max((now.time - now.first) / 100, 1000);
  return [now.first + OFFSET_MS - margin, now.time + OFFSET_MS + margin];
}

async function get(path) {
  const reply = await fetch(path, {signal: AbortSignal.timeout(PATIENCE_MS)});
  if (!reply.ok) throw new Error(reply.statusText);
  return unpack(await reply.text());
}

// One request at a time, for whatever is wanted by when its turn comes.
function loadHistory() {
  loading = loading.then(async () => {
    for (const button of byId("spans").children) button.ariaPressed = String(SPANS[button.textContent] === span);
    if (!now?.number) return;
    const range = wholeRange(), wanted = span, {name, unit, limits} = quantities[quantity], last = now.time + OFFSET_MS;
    const view = span === null ? series.view() : last - span > range[0] ? [last - span, last + span / 100] : range;
    const path = "history?" + new URLSearchParams({node, quantity, from: view[0] - OFFSET_MS, to: Math.min(view[1] - OFFSET_MS, now.time)});
    if (path === asked) return;
    asked = path;
    const found = await get(path).catch(() => null);
    if (!found?.extremes) asked = "again";
    if (!found) return;
    shownRange = range;
    series.show({...found, x: found.x.map(ms => ms + OFFSET_MS), marks: {alarm: found.alarm}, limits, name, unit, range});
    if (span !== null && span === wanted) series.zoom(...view);
    if (span === wanted) ownView = String(span === null ? view : series.view());
    const kept = found.extremes ? "with every high and low. Zoom in for the rest" : "and may miss highs and lows while the sink reads its older rounds";
    byId("thinned").textContent = (found.shown < found.of ? `This shows ${count(found.shown)} of ${count(found.of)} rounds, ${kept}. ` : "") + `Times are ${ZONE}.`;
  });
}

function showStatus() {
  const line = (label, nodes, words, place) => nodes.length && element("li", {}, label, ...nodes.slice(0, MOST_NAMED).flatMap((at, order) =>
    [order ? ", node " : "node ", quantities.length ? element("button", {onclick: () => reveal(at, place)}, names[at]) : names[at], words(at)]),
    nodes.length > MOST_NAMED ? `, and ${count(nodes.length - MOST_NAMED)} more` : "");
  const alarms = now?.quantities.map((_, place) => inAlarm(place)) ?? [], {late = [], low = []} = now ?? {};
  const lapsed = everyNode.filter(at => !late.includes(at) && now?.quantities.some(each => each.lapsed.includes(at)));
  const counts = [[alarms.flat().length, "alarm", "alarms"], [late.length, "node is late", "nodes are late"], [low.length, "battery is low", "batteries are low"],
    [lapsed.length, "guarantee has lapsed", "guarantees have lapsed"]];
  const found = counts.filter(([some]) => some).map(words => plural(...words)).join(", ");
  const [kind, heading] = link === "gone" ? ["bad", "The sink does not answer. What you see is old."]
    : link === "overdue" ? ["bad", "The sink runs, but its rounds have stopped. Check its modem."]
    : found ? [alarms.flat().length ? "bad" : "flawed", found]
    : now.number ? ["good", "No alarm, and no node is late or low"] : ["", "Waiting for the first round"];
  const lines = [
    ...alarms.map((nodes, place) => line(quantities.length > 1 ? `Alarm for ${quantities[place].name}: ` : "Alarm: ", nodes,
      at => ` (raised at ${number(now.quantities[place].alarms[at], 6, quantities[place].unit)})`, place)),
    line("Late: ", late, at => known(now.heard[at]) ? ` (heard ${ago(now.heard[at])})` : " (never heard)"),
    line("Low battery: ", low, at => known(now.volts[at]) ? ` at ${now.volts[at].toFixed(2)} V` : ""),
    line("No guarantee for now: ", lapsed, () => ""),
  ].filter(Boolean);
  const status = byId("status"), [title, list] = status.children, words = heading + lines.map(each => each.textContent);
  document.body.className = link;
  if (status.dataset.words === words) return;  // or a screen reader would say it all again
  Object.assign(status, {hidden: false, className: "verdict " + kind}).dataset.words = words;
  title.textContent = heading;
  list.replaceChildren(...lines);
  document.title = (kind === "bad" ? "⚠ " : "") + document.title.replace(/^⚠ /, "");
}

function showField() {
  const {estimates, fill, alarms} = values(), {name, unit} = quantities[quantity];
  const marks = {read: everyNode.filter(isRead), alarm: inAlarm(quantity), late: now.late, low: now.low};
  map.show({values: estimates, label: titled(name, unit), chosen: node, marks, fill});
  byId("node").value = node;
  byId("value").textContent = known(estimates[node]) ? valueWords(node) : "";
  byId("about").textContent = [
    isRead(node) ? "Read this round" : `${known(estimates[node]) ? "Estimated" : "No estimate"}; ${known(now.heard[node]) ? "heard " + ago(now.heard[node]) : "never heard"}`,
    ...troubles(node),
  ].join("; ") + ".";
  loadHistory();
}

function showNodes() {
  const fixed = (value, digits) => known(value) ? [value.toFixed(digits), value] : "";
  const rows = everyNode.map(at => [
    names[at], known(values()?.estimates[at]) ? [valueWords(at), values().estimates[at]] : "", troubles(at).join(", "),
    [ago(now.heard[at]), known(now.heard[at]) ? now.time - now.heard[at] : Number.MAX_VALUE],
    fixed(now.volts[at], 2), known(now.days[at]) ? [count(Math.round(now.days[at])), now.days[at]] : "", fixed(now.signal[at], 0),
  ]);
  nodeTable.show(rows);
  nodeTable.choose(quantities.length ? node : null);
  const empty = rows[0].map((_, column) => rows.every(row => !row[column]));
  for (const row of byId("nodes").rows) [...row.cells].forEach((cell, column) => cell.hidden = empty[column]);
  byId("books").hidden = !now.days.some(known);
}

function show() {
  if (!now) return;
  byId("round").textContent = now.number ? `Round ${count(now.number)}, at ${clock(now.time)}.` : "No round has ended yet.";
  if (quantities.length) showField();
  showNodes();
  byId("lately").hidden = !now.news.length;
  byId("news").replaceChildren(...now.news.map(([ms, text]) => element("li", {}, element("time", {}, known(ms) ? clock(ms) : ""), text)));
}

// It ends when the history is drawn too.
async function refresh() {
  const answer = await get("now?seen=" + version).catch(() => null);
  if (answer && answer.start !== data.start) return location.reload();  // its nodes may have changed
  link = !answer ? "gone" : answer.overdue ? "overdue" : "live";
  if (answer?.now && answer.version > version) {
    ({now, version} = answer);
    show();
  } else if (answer && asked === "again") loadHistory();
  showStatus();
  return loading;
}

async function poll() {
  try {
    await refresh();
  } finally {
    setTimeout(poll, document.hidden ? 5 * POLL_MS : POLL_MS);
  }
}

if (series) series.show({x: [], estimate: []});
byId("field").hidden = !quantities.length;
byId("books").textContent = `Days left are by the sink's books, for ${data.hardware}.`;
byId("spans").append(...Object.entries(SPANS).map(([words, ms]) => element("button", {onclick() { span = ms; loadHistory(); }}, words)));
nodeMenu("node", names, choose);
quantitySwitch(quantities, place => { quantity = place; show(); });
addEventListener("visibilitychange", () => document.hidden || refresh());
poll();
