// The page of a run. run_page.py makes the data.

const READ = 1;  // among the fates of fates.py
const TROUBLES = {
  "reading lost": {colour: "#d81b8c", marker: "triangle"}, "cut off": {colour: RED, marker: "square"},
  "dead": {colour: INK, marker: "x"}, "no reading": {colour: PURPLE, marker: "inverted_triangle"},
};
const eachTrouble = make => Object.fromEntries(Object.entries(TROUBLES).map(([name, style]) => [name, make(name, style)]));
const troubleOf = fate => data.fateWords[fate][0], fateWords = fate => data.fateWords[fate].filter(Boolean).join(": ");

[place, node] = [data.opening, data.troubled.nodes[0] ?? 0];
const nodes = upTo(data.nodes), {curves} = data;
const nodesWith = trouble => nodes.filter(node => troubleOf(data.fates[place][node]) === trouble);
const nodesRead = () => nodes.filter(node => data.fates[place][node] === READ);
const ofNode = [], ofRound = [];  // what to show again when the node changes, and when only the round or the quantity does

// The maps

const layers = {
  ...data.field && FIELD_LAYERS,
  "Bytes sent": () => ({values: data.bytes[place], range: extent([0], data.bytes[place].subarray(0, data.nodes)), label: "bytes"}),
  ...data.battery && {"Battery": () => ({values: data.battery[place], range: extent([0], curves.most), label: "J"})},
};
byId("layer").append(...Object.keys(layers).map(words => new Option(words)));

function stationLines(station) {
  const isNode = station < data.nodes;
  return [
    data.names[station] + (isNode ? `, ${fateWords(data.fates[place][station])}` : ""),
    ...isNode && data.field ? valueLines(quantity, place, station, "truth") : [],
    `${count(data.bytes[place][station])} bytes sent`,
    isNode && data.battery && `${number(data.battery[place][station])} J left`,
  ];
}

function addMap(id, links, layer) {
  const map = nodeMap(id, {
    names: data.names, places: data.places, metres: data.metres, sinks: data.names.length - data.nodes, links, tip: stationLines, pick: choose,
    marks: {read: {name: "read", colour: "#000"}, ...eachTrouble((name, style) => ({name, ...style}))},
  });
  ofNode.push(() => map.show({...layer(), chosen: node, marks: {read: nodesRead(), ...eachTrouble(nodesWith)}, unlinked: nodesWith("dead")}));
}
addMap("map", data.links, () => layers[byId("layer").value](quantity, place));
if (data.field) addMap("truth-map", [], () => valueLayer(quantity, place, "truth"));
byId("layer").onchange = ofNode[0];

// One node

const byNode = table("nodes", chosen => {
  choose(chosen);
  byId("one-node").scrollIntoView();
});
nodeMenu("node", data.names.slice(0, data.nodes), choose);
ofNode.push(() => {
  const {cells, unit} = quantity;
  byId("node").value = node;
  byNode.choose(node);
  showFacts("figures", [
    [`In round ${data.shown[place]}`, fateWords(data.fates[place][node])],
    data.field && ["Estimate", plusMinus(cells.estimate[place][node], cells.std[place][node], unit)],
    data.field && ["Truth", number(cells.truth[place][node], 6, unit)],
    ["Sent", `${count(data.bytes[place][node])} bytes`],
    data.battery && ["Battery", number(data.battery[place][node], 5, "J")],
    ...byNode.facts(node).filter(([, words]) => words !== "0").map(([name, words]) => [name, name === "Why" ? words : `in ${words} of ${data.rounds} rounds`]),
  ]);
});

if (data.field) {
  const series = seriesChart("series", {
    time: Boolean(data.times), marks: eachTrouble((name, style) => ({name, ...style, hollow: true, size: 6})),
    pick: at => goTo(placeNear(seriesOf(quantity, node).round[at])),
  });
  ofNode.push(() => {
    const own = seriesOf(quantity, node), fates = Array.from(own.fate), {name, unit, limits} = quantity;
    const marks = eachTrouble(trouble => fates.map(fate => troubleOf(fate) === trouble));
    series.show({...own, read: fates.map(fate => fate === READ), marks, name, unit, limits, now: xOfRound(data.shown[place])});
    byId("series-words").textContent = seriesWords(quantity);
  });
}

// Charts by round. A point stands for `data.step` rounds.

const PALE_ORANGE = "#f3c477", PALE_GREY = "#cfd4d9";
const points = upTo(curves.alive.length).map(point => point * data.step);
const pointAt = round => clamp(Math.round(round / data.step), 0, points.length - 1);
const BY_ROUND = {kind: "whole", label: "round", include: [0, data.rounds - 1]};
const MARKED = {now: {kind: "upright", colour: "#00000020", width: 6}, onsets: {kind: "upright", name: "a fault begins", colour: RED + "90", dash: "dashed"}};
const marked = () => ({now: {x: [data.shown[place]]}, onsets: {x: data.onsets.map(([round]) => round - 0.5)}});
const faultsAt = round => data.onsets.filter(([at]) => pointAt(at) === pointAt(round)).map(([, kind]) => `a fault begins: ${kind}`);

if (byId("troubles")) {
  const {troubled} = data, boxes = eachTrouble(noBoxes), rowAt = y => clamp(Math.round(y), 0, troubled.nodes.length - 1);
  troubled.fates.forEach((fates, row) => fates.forEach((fate, point) => {
    if (troubleOf(fate)) addBox(boxes[troubleOf(fate)], points[point] - 0.5, points[point] + data.step - 0.5, row - 0.35, row + 0.35);
  }));
  const fateAt = (round, y) => troubled.fates[rowAt(y)][pointAt(round - (data.step - 1) / 2)];
  const made = chart("troubles", {
    x: BY_ROUND, y: {kind: "whole", names: troubled.nodes.map(node => data.names[node]), range: [troubled.nodes.length - 0.4, -0.6]},
    layers: {...MARKED, ...eachTrouble((name, {colour}) => ({kind: "boxes", name, colour}))},
    tip: (round, y) => [`${data.names[troubled.nodes[rowAt(y)]]}, round ${clamp(Math.round(round), 0, data.rounds - 1)}`, fateWords(fateAt(round, y))],
    pick: (round, y) => goToBoth(placeNear(round), troubled.nodes[rowAt(y)]),
  });
  ofRound.push(() => made.show({...marked(), ...boxes}));
}

// Each line is a colour and a name, under its key. `describe()` gives the y axis, and has the values under each key.
function roundChart(id, lines, describe, y = {}, level = null) {
  const keys = Object.keys(lines), dotted = points.length <= 120;
  const made = chart(id, {
    x: BY_ROUND, y, walk: keys.at(-1), pick: round => goTo(placeNear(round)),
    layers: {
      ...MARKED, level: {kind: "level", name: "tolerance", colour: INK, dash: "dashed"},
      // The earlier lines show from under the later.
      ...Object.fromEntries(keys.map((key, at) => [key, {
        kind: "line", colour: lines[key][0], name: lines[key][1], marker: dotted ? "circle" : null, ...at < keys.length - 1 ? {width: 4, size: 6} : {width: 1.6, size: 4},
      }])),
    },
    tip: round => [`round ${points[pointAt(round)]}`, ...keys.map(key => `${lines[key][1]}: ${number(describe()[key][pointAt(round)])}`), ...faultsAt(round)],
  });
  ofRound.push(() => {
    const values = describe();
    made.show({...marked(), level: {y: [level].filter(known)}, ...Object.fromEntries(keys.map(key => [key, {x: points, y: values[key]}]))}, {y: values.y});
  });
}

roundChart("errors", {reference: [PALE_ORANGE, "float reference"], error: [BLUE, "estimate"]},
  () => ({...quantity, y: {label: quantity.relative ? "relative error" : titled("RMSE on unread nodes", quantity.unit)}}), {include: [0]});
roundChart("health", {alive: [PALE_GREY, "nodes alive"], complete: [BLUE, "results from all readings"]}, () => curves, {label: "share (%)", include: [0, 100]});
if (byId("agreement")) {
  const difference = curves.difference.map(value => Math.max(value, 1e-9));
  roundChart("agreement", {difference: [BLUE, "worst node"]}, () => ({difference}), {kind: "log", label: "relative difference"}, data.tolerance);
}
if (data.battery) {
  roundChart("batteries", {most: [PALE_GREY, "fullest"], median: [PALE_ORANGE, "median"], least: [BLUE, "emptiest"]}, () => curves, {label: "energy left (J)", include: [0]});
}

// Truth beside estimate

const samples = upTo(data.quantities[0].cells.truth[0].length);

// `describe()` gives the axis's label, the `centres` of the error bars, the `values` and perhaps the `truth`.
function sampleChart(id, name, describe) {
  const sampleAt = x => clamp(Math.round(x), 0, samples.length - 1), joined = data.signal === "series", size = samples.length > 100 && data.field ? 3 : 6;
  const made = chart(id, {
    x: {kind: "whole", ...data.field ? {label: "node", names: data.names.slice(0, data.nodes)} : {label: "sample"}}, y: {}, walk: "bars",
    layers: {
      bars: {kind: joined ? "band" : "whiskers", name: "95% error bar", colour: BLUE, width: size - 1},
      unread: {kind: joined ? "line" : "dots", name: data.field ? `${name}, unread` : name, colour: BLUE, size},
      read: {kind: "dots", name: `${name}, read`, colour: ORANGE, size},
      truth: {name: "truth", colour: INK, ...joined ? {kind: "line", width: 1} : {kind: "dots", marker: "x", size: size + 1}},
    },
    tip: x => data.field ? stationLines(sampleAt(x)) : [`sample ${sampleAt(x)}`, ...valueLines(quantity, place, sampleAt(x), "truth")],
  });
  ofRound.push(() => {
    const {label, centres, values, truth} = describe(quantity.cells), std = quantity.cells.std[place];
    const isRead = at => data.field && data.fates[place][at] === READ;
    // The zeros of a sparse signal would hide the rest.
    const matters = at => data.signal !== "sparse" || quantity.cells.truth[place][at] || quantity.cells.estimate[place][at];
    const only = (list, keep) => ({x: samples, y: samples.map(at => keep(at) && matters(at) ? list[at] : NaN)});
    const edge = side => samples.map(at => matters(at) ? centres[at] + side * DEVIATIONS_95 * std[at] : NaN);
    made.show({
      bars: {x: samples, low: edge(-1), high: edge(1)}, unread: only(values, at => !isRead(at)), read: only(values, isRead), truth: truth && only(truth, () => true),
    }, {y: {label: titled(label, quantity.unit)}});
  });
}
sampleChart("signal", "estimate", ({estimate, truth}) => ({label: quantity.name ?? "value", centres: estimate[place], values: estimate[place], truth: truth[place]}));
sampleChart("gaps", "error", () => ({label: "estimate less truth", centres: samples.map(() => 0), values: missesAt(quantity, place)}));

// The radio

const showFrames = timeline(), stations = upTo(data.names.length), stationAt = x => clamp(Math.round(x), 0, stations.length - 1);
const bytes = chart("bytes", {
  x: {kind: "whole", label: "station", names: data.names}, y: {label: "sent (bytes)"}, walk: "now",
  layers: {mean: {kind: "boxes", name: "a mean round", colour: BLUE}, now: {kind: "dots", name: "this round", colour: ORANGE, size: stations.length > 100 ? 2 : 6}},
  tip: x => [data.names[stationAt(x)], `${number(data.meanBytes[stationAt(x)])} bytes in a mean round`, `${count(data.bytes[place][stationAt(x)])} in this one`],
});
ofRound.push(() => showFrames(place), () => bytes.show({
  mean: {x: stations.map(at => at - 0.35), right: stations.map(at => at + 0.35), low: stations.map(() => 0), high: data.meanBytes},
  now: {x: stations, y: data.bytes[place]},
}));

// What is chosen

function choose(chosen) {
  node = chosen;
  for (const show of ofNode) show();
}

const goTo = slider("rounds", data.shown.length, moved => {
  place = moved;
  for (const show of [...ofNode, ...ofRound]) show();
  const troubles = Object.keys(TROUBLES).filter(name => nodesWith(name).length).map(name => `${count(nodesWith(name).length)} ${name}`);
  const results = data.stations[place] > 1 ? [`${count(data.complete[place])} of ${count(data.stations[place])} results complete`] : [];
  return `${roundWords(data.shown[place])}: ${[`${count(nodesRead().length)} read`, ...troubles, ...results].join(", ")}`;
});

quantitySwitch(data.quantities, at => {
  quantity = data.quantities[at];
  goTo(place);
});
