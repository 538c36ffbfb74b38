// A field through its rounds, for the pages of a plan and a run. field.py makes the data.
// A "place" is a position on the slider, and `data.shown[place]` is its round.

let quantity, place, node;  // what the reader has chosen. Each page has its own `goTo(place)`, which shows them.

// Returns how to go back.
function goToBoth(newPlace, newNode) {
  const before = [place, node];
  node = newNode;
  goTo(newPlace);
  return () => goToBoth(...before);
}

const xOfRound = round => data.times ? data.times[round] : round;
const roundWords = round => `Round ${round}` + (data.times ? `, ${timeWords(data.times[round])}` : "");
const placeNear = round => nearest(data.shown.length, place => Math.abs(data.shown[place] - round));

// The estimate less the truth. Between angles it is taken the short way round.
function missOf(estimate, truth, turn) {
  const gap = estimate - truth;
  return turn ? gap - turn * Math.round(gap / turn) : gap;
}
const missesAt = ({cells, turn}, place) => cells.estimate[place].map((value, at) => missOf(value, cells.truth[place][at], turn));

// One node's `round`s, with its entries in each table of the quantity's cells.
function seriesOf({cells, series}, node) {
  const tables = Object.keys(cells).map(name => [name, series ? series[name][node] : cells[name].map(row => row[node])]);
  const round = Array.from(series ? series.round[node] : data.shown);
  return {round, x: round.map(xOfRound), ...Object.fromEntries(tables)};
}

function seriesWords({series}) {
  const all = `All ${count(data.rounds)} rounds`;
  return series?.step > 1 ? `${all}, thinned to the worst in each ${count(series.step)}, so few of those that were read are drawn.` : `${all}.`;
}

// The field between the nodes: each cell of the raster weighs the values of a few nodes.
function between({raster, turn}, place, values) {
  if (!raster) return null;
  const tamed = values.slice(), radians = 2 * Math.PI / turn;
  for (const [at, node, value] of raster.tamed) if (at === place) tamed[node] = value;
  const weighed = (some, cell) => {
    let sum = 0, weights = 0;
    raster.nodes[cell].forEach((node, at) => {
      if (!known(some[node])) return;
      sum += raster.weights[cell][at] * some[node];
      weights += raster.weights[cell][at];
    });
    return sum / weights;
  };
  const [sines, cosines] = [Math.sin, Math.cos].map(part => tamed.map(value => part(value * radians)));
  const inCell = turn
    ? cell => (Math.atan2(weighed(sines, cell), weighed(cosines, cell)) / radians + turn) % turn
    : cell => clamp(weighed(tamed, cell), raster.low, raster.high);
  return {...raster, values: upTo(raster.nodes.length).map(inCell)};
}

const fromZero = values => [0, usualExtent(values)[1]];

// What a map can show of a quantity in a round, by the words in its menu.
const FIELD_LAYERS = {
  "Estimate": (quantity, place) => valueLayer(quantity, place, "estimate"),
  "Estimate less truth"(quantity, place) {
    const values = missesAt(quantity, place), [, largest] = fromZero(values.map(Math.abs));
    return {values, range: [-largest, largest], ramp: BLUE_TO_RED, label: quantity.unit};
  },
  "Error bar, 95%"({cells, unit}, place) {
    const values = cells.std[place].map(std => DEVIATIONS_95 * std);
    return {values, range: fromZero(values), label: unit};
  },
};

function valueLayer(quantity, place, table) {
  const {cells, unit} = quantity, values = cells[table][place], range = usualExtent(cells.estimate[place], cells.truth[place]);
  return {values, range, label: unit, fill: between(quantity, place, values)};
}

function valueLines({cells, unit}, place, at, truthName) {
  return [`estimate ${plusMinus(cells.estimate[place][at], cells.std[place][at], unit)}`, `${truthName} ${number(cells.truth[place][at], 6, unit)}`];
}
