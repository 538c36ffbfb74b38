// Nodes in their places, coloured by a figure, over the field between them.
// At each zoom, nodes that would cover each other are pushed apart, and a name is drawn where it covers nothing.

const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const BLUE_TO_RED = [[33, 102, 172], [146, 197, 222], [247, 247, 247], [244, 165, 130], [178, 24, 43]];
const LABEL_PX = 12, MOST_LABELLED = 300;

function colourAt(ramp, share) {
  const place = clamp(share, 0, 1) * (ramp.length - 1), below = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[below].map((part, at) => Math.round(part + (ramp[below + 1][at] - part) * (place - below)));
}

// The extent of the values, less those that lie so far from the rest that they would leave it all one colour.
function usualExtent(...lists) {
  const sorted = lists.flatMap(list => Array.from(list).filter(known)).sort((one, other) => one - other);
  const [low, high] = [0.1, 0.9].map(share => sorted[Math.round(share * (sorted.length - 1))]), reach = 2 * (high - low) || Infinity;
  return extent(sorted.filter(value => value >= low - reach && value <= high + reach));
}

// Moves spots, in pixels, until they are `apart` or the effort is spent. Each looks only at its neighbours in x.
function pushApart(spots, apart) {
  for (let pass = 0, moved = true; moved && pass < 60; pass++) {
    moved = false;
    spots.sort((one, other) => one.x - other.x);
    spots.forEach((spot, at) => {
      for (let next = at + 1; next < Math.min(spots.length, at + 100) && spots[next].x - spot.x < apart; next++) {
        const other = spots[next], gap = Math.hypot(other.x - spot.x, other.y - spot.y);
        if (gap >= apart) continue;
        const angle = gap ? Math.atan2(other.y - spot.y, other.x - spot.x) : 2.4 * next, push = (apart - gap) / 2 + 0.2;
        for (const [pushed, way] of [[spot, -push], [other, push]]) {
          pushed.x += way * Math.cos(angle);
          pushed.y += way * Math.sin(angle);
        }
        moved = true;
      }
    });
  }
}

// The middle of each spot's name, for those that find room beside it. The first spot's is always drawn.
function placeNames(spots, reach, width, height) {
  const taken = spots.map(({x, y}) => ({x, y, wide: reach - 1, high: reach - 1})), placed = [];
  for (const spot of spots.length <= MOST_LABELLED ? spots : spots.slice(0, 1)) {
    const wide = spot.nameWidth / 2 + 2.5, high = LABEL_PX / 2;
    const sides = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]].map(([across, up]) =>
      ({x: spot.x + across * (reach + wide), y: spot.y + up * (reach + high), wide, high, station: spot.station}));
    const inside = sides.filter(({x, y}) => x > wide && x < width - wide && y > high && y < height - high);
    const free = inside.find(box => !taken.some(other => Math.abs(other.x - box.x) < other.wide + wide && Math.abs(other.y - box.y) < other.high + high));
    const box = free ?? (spot === spots[0] && inside[0]);
    if (box) { taken.push(box); placed.push(box); }
  }
  return placed;
}

// `places` has [x, y] for each name, in metres if `metres`. The last `sinks` of them are drawn as sinks. `links` are
// [station, station, percent]. `marks` are signs on nodes, such as {dead: {name, colour, marker}}; a circle is a ring.
// `tip(station)` gives lines of text. `pick(station)` answers a click or an arrow key, and should show it as chosen.
function nodeMap(id, {names, places, metres = true, sinks = 0, links = [], marks = {}, tip: tell = station => [names[station]], pick}) {
  const stations = upTo(names.length), nodes = names.length - sinks;
  const [[west, east], [south, north]] = [0, 1].map(axis => {
    const values = places.map(place => place[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const breadth = Math.max(east - west, north - south) || 1;
  let shown = {values: []}, spots = places, radius = 5, namesPlaced = [], laidOut = "", width = 0, height = 0;

  const perPixel = () => (self.xRange.end - self.xRange.start) / width;
  const wholeScale = () => Math.max((east - west) / (width - 70), (north - south) / (height - 60), breadth / 1e4 / width) * (east > west || north > south ? 1 : 1e4);
  const centre = () => [self.xRange, self.yRange].map(range => (range.start + range.end) / 2);
  const at = (x, y) => {
    const station = nearest(spots.length, station => Math.hypot(spots[station][0] - x, spots[station][1] - y));
    return Math.hypot(spots[station][0] - x, spots[station][1] - y) < (radius + 12) * perPixel() ? station : -1;
  };
  const inView = ([x, y]) => x >= self.xRange.start && x <= self.xRange.end && y >= self.yRange.start && y <= self.yRange.end;

  function look([x, y], scale) {
    self.xRange.setv({start: x - scale * width / 2, end: x + scale * width / 2});
    self.yRange.setv({start: y - scale * height / 2, end: y + scale * height / 2});
    draw();
  }
  const whole = () => look([(west + east) / 2, (south + north) / 2], wholeScale());

  const self = surface(id, {x_axis_type: null, y_axis_type: null, min_border: 0}, {
    zoom(factor) {
      const chosen = places[shown.chosen], scale = Math.max(factor * perPixel(), wholeScale() / 1e4);
      if (scale > 0.99 * wholeScale()) whole();
      else look(factor < 1 && chosen && inView(chosen) ? chosen : centre(), scale);
    },
    whole,
    moved: draw,
    tip: (x, y) => at(x, y) < 0 ? null : tell(at(x, y)),
    pick(x, y) {
      const before = shown.chosen, station = at(x, y);
      if (station < 0 || station >= nodes || !pick) return null;
      pick(station);
      return () => known(before) && pick(before);
    },
    key(name) {
      const way = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1], Enter: [0, 0]}[name];
      if (!way) return false;
      const from = shown.chosen ?? 0, found = nearest(nodes, station => {
        const [across, up] = [0, 1].map(axis => spots[station][axis] - spots[from][axis]), ahead = across * way[0] + up * way[1];
        return ahead > 0 ? ahead + 2 * Math.abs(across * way[1] - up * way[0]) : Infinity;
      });
      const station = found < 0 ? from : found;
      pick?.(station);
      if (!inView(spots[station])) look(places[station], perPixel());
      self.point(...spots[station]);
      return true;
    },
  });

  const {figure, host, plot} = self, ruler = element("div", {className: "ruler", hidden: !metres}), key = element("div", {className: "ramp"});
  host.classList.add("map");
  host.style.setProperty("--shape", clamp((east - west) / (north - south) || 1.3, 0.9, 3));
  host.append(element("footer", {}, ruler, key));
  const pan = new Bokeh.PanTool(), wheel = new Bokeh.WheelZoomTool({modifiers: {ctrl: true}});
  figure.add_tools(pan, wheel);
  figure.toolbar.setv({active_drag: null, active_scroll: wheel});

  const xy = {x: field("x"), y: field("y")}, ends = ["x0", "y0", "x1", "y1"];
  const lines = (name, style) => {
    const source = self.source(name, [...ends, "alpha"]);
    glyph(figure, source, "Segment", {...Object.fromEntries(ends.map(end => [end, field(end)])), line_alpha: field("alpha"), ...style});
    return pairs => source.data = {
      ...Object.fromEntries(ends.map((end, at) => [end, pairs.map(pair => pair[at >> 1][at & 1])])), alpha: pairs.map(pair => pair[2]),
    };
  };
  const dots = (name, ...styles) => {
    const source = self.source(name, ["x", "y", "size", "rim", "colour", "station", "value"]);
    for (const style of styles) glyph(figure, source, "Scatter", {...xy, size: field("size"), ...style});
    return (some, size, colours = []) => source.data = {
      station: some, x: some.map(station => spots[station][0]), y: some.map(station => spots[station][1]), size: some.map(() => size), rim: some.map(() => radius / 3),
      colour: some.map(station => colours[station] ?? "#fff"), value: some.map(station => shown.values[station] ?? NaN),
    };
  };
  const filled = self.source("fill", ["image", "x", "y", "dw", "dh"]);
  glyph(figure, filled, "ImageRGBA", {image: field("image"), ...xy, dw: field("dw"), dh: field("dh")});
  const drawLinks = lines("links", {line_color: "#3c3c3c"}), drawOwnLinks = lines("ownLinks", {line_color: ORANGE, line_width: 1.5});
  const drawStems = lines("stems", {line_color: INK});
  const drawChosen = dots("chosen", {fill_color: "#ffffffb0", line_color: ORANGE, line_width: 3});
  const drawNodes = dots("nodes", {fill_color: field("colour"), line_color: "#fff", line_width: field("rim")}, {fill_color: field("colour"), line_color: "#555", line_width: 0.6});
  const drawSinks = dots("sinks", {marker: "diamond", fill_color: "#000", line_color: "#fff"});
  const signs = Object.entries(marks).map(([name, {name: words, colour, marker = "circle"}]) => {
    const entry = element("span", {}, legendKey({kind: "dots", colour, marker, hollow: true}), words);
    const style = {marker, fill_color: null}, halo = {...style, line_color: "#fff", line_width: 3.6};
    self.legend.append(entry);
    return {name, entry, grown: {circle: 5, square: 5, x: 3}[marker] ?? 11, draw: dots(name, halo, {...style, line_color: colour, line_width: 1.8})};
  });
  if (sinks) self.legend.append(element("span", {}, legendKey({kind: "dots", colour: "#000", marker: "diamond"}), "sink"));
  const labels = self.source("names", ["x", "y", "text"]), pen = element("canvas").getContext("2d");
  glyph(figure, labels, "Text", {
    ...xy, text: field("text"), text_align: "center", text_baseline: "middle", text_font: {value: FONT}, text_font_size: `${LABEL_PX - 1}px`,
    text_color: "#111", background_fill_color: "#fff", background_fill_alpha: 0.85, border_radius: 3, padding: [0, 2],
  });
  pen.font = `${LABEL_PX - 1}px ${FONT}`;
  const short = clipped(names, 14), nameWidths = short.map(name => pen.measureText(name).width);

  function layOut() {
    const scale = perPixel(), left = self.xRange.start, bottom = self.yRange.start, inMetres = ({x, y}) => [left + x * scale, bottom + y * scale];
    const seen = stations.filter(station => inView(places[station])).map(station =>
      ({station, x: (places[station][0] - left) / scale, y: (places[station][1] - bottom) / scale, nameWidth: nameWidths[station]}));
    radius = clamp(Math.sqrt(width * height / Math.max(seen.length, 1)) / 9, 2, 9);
    pushApart(seen, 2 * radius + Math.min(radius, 5));
    spots = [...places];
    for (const spot of seen) spots[spot.station] = inMetres(spot);
    seen.sort((one, other) => (other.station === shown.chosen) - (one.station === shown.chosen) || one.station - other.station);
    namesPlaced = placeNames(seen, radius + 4, width, height).map(box => [...inMetres(box), short[box.station]]);

    const rough = 100 * scale, power = 10 ** Math.floor(Math.log10(rough)), length = power * [5, 2, 1].find(factor => factor * power <= rough);
    ruler.textContent = length >= 1000 ? `${number(length / 1000)} km` : `${number(length)} m`;
    ruler.style.width = length / scale + "px";
    self.reset.disabled = scale > 0.99 * wholeScale() && seen.length === stations.length;
    figure.toolbar.active_drag = self.reset.disabled ? null : pan;  // or a finger on the map could not scroll the page
  }

  function draw() {
    if (!width) return;
    if (laidOut !== (laidOut = String([self.xRange.start, self.xRange.end, self.yRange.start, height, shown.chosen]))) layOut();
    const {values, range: [low, high] = usualExtent(values), ramp = VIRIDIS, chosen, unlinked = []} = shown, gone = new Set(unlinked);
    const faint = clamp(2.5 / Math.sqrt(links.length), 0.05, 0.4), line = strength => ([end, other, percent]) => [spots[end], spots[other], strength * Math.sqrt(percent / 100)];
    drawLinks(links.filter(([end, other]) => !gone.has(end) && !gone.has(other)).map(line(faint)));
    drawOwnLinks(links.filter(([end, other]) => end === chosen || other === chosen).map(line(1)));
    drawStems(stations.filter(station => spots[station] !== places[station]).map(station => [places[station], spots[station], 0.8]));
    drawChosen(known(chosen) ? [chosen] : [], 2 * radius + 13);
    drawNodes(upTo(nodes), 2 * radius, Array.from(values, value => known(value) ? `rgb(${colourAt(ramp, (value - low) / (high - low))})` : null));
    drawSinks(stations.slice(nodes), 2 * radius + 9);
    for (const {name, entry, grown, draw} of signs) {
      draw([...shown.marks?.[name] ?? []], 2 * radius + grown * Math.min(radius / 6, 1));
      entry.hidden = !shown.marks?.[name]?.length;
    }
    labels.data = {x: namesPlaced.map(name => name[0]), y: namesPlaced.map(name => name[1]), text: namesPlaced.map(name => name[2])};
  }

  // The grid is smoothed as it is enlarged, since Bokeh would draw each cell as a square.
  function fill({values, trust, columns, box: [left, bottom, right, top]}, [low, high], ramp) {
    const rows = values.length / columns, small = new ImageData(columns, rows), times = Math.ceil(400 / Math.max(rows, columns));
    values.forEach((value, cell) => known(value) && small.data.set([...colourAt(ramp, (value - low) / (high - low)), 185 * clamp(trust[cell], 0, 1)], 4 * cell));
    const [from, to] = [1, times].map(size => element("canvas", {width: size * columns, height: size * rows}).getContext("2d", {willReadFrequently: true}));
    from.putImageData(small, 0, 0);
    to.drawImage(from.canvas, 0, 0, to.canvas.width, to.canvas.height);
    const pixels = to.getImageData(0, 0, to.canvas.width, to.canvas.height);
    const image = Bokeh.require("core/util/ndarray").ndarray(pixels.data.buffer, {dtype: "uint32", shape: [pixels.height, pixels.width]});
    return {image: [image], x: [left], y: [bottom], dw: [right - left], dh: [top - bottom]};
  }

  function resize() {
    if (!plot.clientWidth || (plot.clientWidth === width && plot.clientHeight === height)) return;
    const kept = width && !self.reset.disabled && [centre(), perPixel()];
    [width, height] = [plot.clientWidth, plot.clientHeight];
    if (kept) look(...kept);
    else whole();
  }
  resize();
  new ResizeObserver(() => requestAnimationFrame(resize)).observe(plot);

  return {
    // `values` has one a node, and `label` says what they are. It may also have their `range` and `ramp`, the `chosen`
    // node, `marks` with the nodes that bear each, the `unlinked` nodes, whose links are hidden, and a `fill`: a grid
    // of `values` and of `trust` from 0 to 1, in rows of `columns` from the south, over a `box` [west, south, east, north].
    show(layer) {
      const {values, range = usualExtent(values), ramp = VIRIDIS, label} = shown = layer;
      const some = Array.from(values).slice(0, nodes).filter(known);
      const [below, above] = [some.some(value => value < range[0]) ? "≤ " : "", some.some(value => value > range[1]) ? "≥ " : ""];
      key.replaceChildren(...[below + number(range[0]), label ?? "", above + number(range[1])].map(words => element("span", {}, words)));
      key.style.backgroundImage = `linear-gradient(to right, ${ramp.map(colour => `rgb(${colour})`)})`;
      filled.data = layer.fill ? fill(layer.fill, range, ramp) : {image: [], x: [], y: [], dw: [], dh: []};
      draw();
      self.retell();
    },
  };
}
