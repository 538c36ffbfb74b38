// The page of a plan. plan_page.py makes the data.

let sites;
[place, node] = [data.shown.length - 1, data.typical];
const nodes = upTo(data.names.length);
const readAt = place => nodes.filter(node => quantity.cells.read[place][node]);

const layers = {
  ...FIELD_LAYERS,
  "Share of rounds read": ({sharesRead}) => ({values: sharesRead.map(share => 100 * share), range: extent([0], sharesRead).map(share => 100 * share), label: "%"}),
  "RMSE when unread": ({errors, unit}) => ({values: errors, range: fromZero(errors), label: unit}),
};
const shortNames = clipped(data.names, 20);
const map = data.places && nodeMap("map", {
  names: data.names, places: data.places, pick: choose,
  marks: {read: {name: "read in this round", colour: "#000"}, suspect: {name: "has suspect readings", colour: RED, marker: "triangle"}},
  tip: node => [
    data.names[node] + (quantity.cells.read[place][node] ? ", read" : ""), ...valueLines(quantity, place, node, "logged"),
    `read in ${number(100 * quantity.sharesRead[node], 2)}% of the rounds`, `RMSE when unread ${number(quantity.errors[node], 3, quantity.unit)}`,
  ],
});
if (map) {
  byId("layer").append(...Object.keys(layers).map(words => new Option(words)));
  byId("layer").onchange = showMap;
}

const series = seriesChart("series", {
  time: Boolean(data.times), truthName: "logged", marks: {suspect: {name: "suspect", colour: RED, marker: "x"}},
  pick: at => goTo(placeNear(seriesOf(quantity, node).round[at])),
});

const placeAt = x => nearest(data.shown.length, place => Math.abs(xOfRound(data.shown[place]) - x));
const rowAt = y => clamp(Math.round(y), 0, data.ranked.length - 1);
const schedule = chart("schedule", {
  x: data.times ? {kind: "time"} : {kind: "whole", label: "round"},
  y: {kind: "whole", names: data.ranked.map(node => data.names[node]), range: [data.ranked.length - 0.4, -0.6]},
  layers: {now: {kind: "upright", colour: "#e08a0070", width: 5}, read: {kind: "boxes", name: "read", colour: BLUE, width: 0.2}},
  tip(x, y) {
    const node = data.ranked[rowAt(y)];
    return [roundWords(data.shown[placeAt(x)]), `${data.names[node]}: ${quantity.cells.read[placeAt(x)][node] ? "read" : "not read"}`];
  },
  pick: (x, y) => goToBoth(placeAt(x), data.ranked[rowAt(y)]),
});

function showMap() {
  const suspect = nodes.filter(node => quantity.suspects[node]);
  map?.show({...layers[byId("layer").value](quantity, place), chosen: node, marks: {read: readAt(place), suspect}});
}

function showNode() {
  const own = seriesOf(quantity, node), {name, unit, limits} = quantity;
  series.show({...own, marks: {suspect: own.suspect}, name, unit, limits, now: xOfRound(data.shown[place])});
  const earlier = quantity.suspects[node] - quantity.suspectsReplayed[node];
  byId("series-words").textContent = seriesWords(quantity) + (earlier ? ` Suspect readings before them, which are not drawn: ${count(earlier)}.` : "");
  byId("node").value = node;
  showFacts("figures", sites.facts(node));
  sites.choose(node);
}

function showSchedule() {
  const xs = data.shown.map(xOfRound), half = (xs.at(-1) - xs[0]) / (xs.length - 1) / 2 || 0.5, read = noBoxes();
  data.ranked.forEach((node, row) => xs.forEach((x, place) => {
    if (quantity.cells.read[place][node]) addBox(read, x - half, x + half, row - 0.4, row + 0.4);
  }));
  schedule.show({read, now: {x: [xs[place]]}}, {x: {include: [xs[0] - half, xs.at(-1) + half]}});
}

function choose(chosen) {
  node = chosen;
  showMap();
  showNode();
}

const goTo = slider("rounds", data.shown.length, moved => {
  place = moved;
  choose(node);
  showSchedule();
  const read = readAt(place), names = read.slice(0, 8).map(node => shortNames[node]).join(", ");
  return `${roundWords(data.shown[place])}: ${count(read.length)} read${names && ` (${names}${read.length > 8 ? ", …" : ""})`}`;
});

const tables = data.quantities.map((_, at) => table(`sites-${at}`, chosen => {
  choose(chosen);
  byId("one-node").scrollIntoView();
}));
nodeMenu("node", data.names, choose);
quantitySwitch(data.quantities, at => {
  [quantity, sites] = [data.quantities[at], tables[at]];
  goTo(place);
});
