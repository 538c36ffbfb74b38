// Charts, drawn by BokehJS. A page says what the axes and layers are, and then shows columns of numbers in them.
// The legend, the zoom buttons and the tip are the page's own elements, so that a keyboard and a screen reader reach them.

Bokeh.set_log_level("warn");

const MARKS = {circle: "●○", square: "■□", triangle: "▲△", inverted_triangle: "▼▽", diamond: "◆◇", x: "✕✕", cross: "++", star: "★☆"};
const FONT = "system-ui, sans-serif";

const field = name => ({field: name});
const glyph = (figure, source, kind, properties) => figure.add_glyph(new Bokeh[kind](properties), source);

// Each kind of layer: its columns, and the glyphs that draw them in a style.
const LAYERS = {
  line: [["x", "y"], (figure, source, {colour, width = 1.5, dash = "solid", marker, ...style}) => [
    glyph(figure, source, "Line", {x: field("x"), y: field("y"), line_color: colour, line_width: width, line_dash: dash, line_join: "round"}),
    ...marker ? LAYERS.dots[1](figure, source, {colour, marker, ...style}) : [],
  ]],
  dots: [["x", "y"], (figure, source, {colour, marker = "circle", size = 6, hollow, width = 1.2}) => [
    glyph(figure, source, "Scatter", {x: field("x"), y: field("y"), marker, size, line_color: colour, line_width: width, fill_color: hollow ? null : colour}),
  ]],
  band: [["x", "low", "high"], (figure, source, {colour}) => [
    glyph(figure, source, "Patch", {x: field("x"), y: field("y"), fill_color: colour, fill_alpha: 0.18, line_color: null}),
  ]],
  whiskers: [["x", "low", "high"], (figure, source, {colour, width = 5}) => [
    glyph(figure, source, "Segment", {x0: field("x"), x1: field("x"), y0: field("low"), y1: field("high"), line_color: colour, line_alpha: 0.35, line_width: width}),
  ]],
  boxes: [["x", "right", "low", "high"], (figure, source, {colour, width = 0.6}) => [
    glyph(figure, source, "Quad", {left: field("x"), right: field("right"), bottom: field("low"), top: field("high"), fill_color: colour, line_color: colour, line_width: width}),
  ]],
  upright: [["x"], (figure, source, {colour, width = 1, dash = "solid"}) => [
    glyph(figure, source, "VSpan", {x: field("x"), line_color: colour, line_width: width, line_dash: dash}),
  ]],
  level: [["y"], (figure, source, {colour, width = 1, dash = "solid"}) => [
    glyph(figure, source, "HSpan", {y: field("y"), line_color: colour, line_width: width, line_dash: dash}),
  ]],
  text: [["x", "y", "text"], (figure, source, {colour}) => [
    glyph(figure, source, "Text", {x: field("x"), y: field("y"), text: field("text"), x_offset: 6, y_offset: -6, text_color: colour, text_font: {value: FONT}, text_font_size: "12px"}),
  ]],
};

// A band's outline, in a piece for each run of known values.
function outline({x, low, high}) {
  const xs = [], ys = [];
  for (let first = 0, end = 0; first < x.length; first = ++end) {
    while (end < x.length && known(low[end])) end++;
    for (let at = first; at < end; at++) { xs.push(x[at]); ys.push(low[at]); }
    for (let at = end - 1; at >= first; at--) { xs.push(x[at]); ys.push(high[at]); }
    if (end > first) { xs.push(NaN); ys.push(NaN); }
  }
  return {x: xs, y: ys};
}

const noBoxes = () => ({x: [], right: [], low: [], high: []});

// A box that goes on where the last one ended makes that one longer.
function addBox(boxes, left, right, low, high) {
  if (boxes.right.at(-1) === left && boxes.low.at(-1) === low) boxes.right[boxes.x.length - 1] = right;
  else for (const [name, value] of Object.entries({x: left, right, low, high})) boxes[name].push(value);
}

// Figures are made one after another, so that the top of a page shows while the rest is drawn.
let making = Promise.resolve();
function drawn() { return making; }  // a declaration, so that a test finds it on the window

const tip = {
  box: element("div", {id: "tip", role: "status", hidden: true}),
  owner: null,
  show(owner, lines, [left, top]) {
    this.owner = lines ? owner : null;
    this.box.hidden = !lines;
    this.box.textContent = (lines ?? []).filter(Boolean).join("\n");
    if (!lines) return;
    const {offsetWidth: wide, offsetHeight: high} = this.box, room = document.documentElement.clientWidth;
    this.box.style.left = clamp(left + 14 + wide < room ? left + 14 : left - 14 - wide, 0, room - wide) + "px";
    this.box.style.top = clamp(top + 14, 0, innerHeight - high) + "px";
  },
  hide() { this.show(null, null, []); },
};
document.body.append(tip.box);
addEventListener("scroll", () => tip.owner?.retell());

function legendKey({kind, colour, marker, hollow, dash}) {
  const plain = (dash || !marker) && ["line", "level", "upright"].includes(kind);
  const key = element("i", {className: plain ? "line" : "", ariaHidden: "true"}, plain ? "" : MARKS[marker ?? (kind === "dots" ? "circle" : "square")][hollow ? 1 : 0]);
  Object.assign(key.style, {color: colour, opacity: ["band", "whiskers"].includes(kind) ? 0.35 : 1, borderTopStyle: plain ? dash ?? "" : ""});
  return key;
}

// What charts and maps share: the elements, the figure, the pointer and the keys. `own` has
//   zoom(factor), whole(), moved(): the ranges changed, tip(x, y), pick(x, y), key(name): true if it was used,
//   and perhaps a touchAction.
// `pick` returns how to undo it, since a double click, which only undoes the zoom, begins with a click.
function surface(id, options, own) {
  const host = byId(id), legend = element("div", {className: "legend"});
  const plot = element("div", {className: "plot", tabIndex: 0, role: "application", ariaLabel: `${host.dataset.name ?? "Chart"}. Use the arrow keys, plus, minus and Escape.`});
  const button = (words, ariaLabel, onclick) => element("button", {ariaLabel, title: ariaLabel, onclick}, words);
  const reset = button("Whole", "Undo the zoom", () => own.whole());
  const buttons = [button("+", "Zoom in", () => own.zoom(1 / 2)), button("−", "Zoom out", () => own.zoom(2)), reset];
  host.classList.add("chart");
  host.append(element("header", {}, legend, element("div", {className: "zoom"}, ...buttons)), plot);

  const [xRange, yRange] = [0, 1].map(() => new Bokeh.Range1d({start: 1, end: 2}));
  const figure = Bokeh.Plotting.figure({
    x_range: xRange, y_range: yRange, sizing_mode: "stretch_both", toolbar_location: null, tools: [], outline_line_color: null, lod_threshold: null, ...options,
  });
  const sources = {};
  let view = null, pointed = null, pressed = null, undo = null, waiting = false;

  const inData = event => {
    const box = plot.getBoundingClientRect();
    return [view.frame.x_scale.invert(event.clientX - box.left - plot.clientLeft), view.frame.y_scale.invert(event.clientY - box.top - plot.clientTop)];
  };
  const self = host.chart = {
    host, plot, legend, reset, figure, xRange, yRange,
    source: (key, columns) => sources[key] = new Bokeh.ColumnDataSource({data: Object.fromEntries(columns.map(name => [name, []]))}),
    contents: () => ({
      x: [xRange.start, xRange.end], y: [yRange.start, yRange.end],
      layers: Object.fromEntries(Object.entries(sources).map(([key, {data}]) =>
        [key, Object.fromEntries(Object.entries(data).map(([name, values]) => [name, Array.from(values, value => ArrayBuffer.isView(value) ? Array.from(value) : value)]))])),
    }),
    pixels: (x, y) => [view.frame.x_scale.compute(x), view.frame.y_scale.compute(y)],
    onScreen(x, y) {
      const box = plot.getBoundingClientRect(), [left, top] = self.pixels(x, y);
      return [box.left + plot.clientLeft + left, box.top + plot.clientTop + top];
    },
    point(x, y) {
      pointed = [x, y];
      const [left, top] = self.onScreen(x, y);
      tip.show(self, top > 0 && top < innerHeight ? own.tip(x, y) : null, [left, top]);
    },
    retell() {  // after the data changed, or the page moved, under a tip
      if (tip.owner === self) self.point(...pointed);
    },
  };

  for (const range of [xRange, yRange]) range.change.connect(() => {
    if (waiting) return;
    waiting = true;
    queueMicrotask(() => { own.moved(); waiting = false; });
  });
  making = making.then(async () => {
    await new Promise(resolve => setTimeout(resolve));  // the last figure ended within a resize observer, where none may begin
    view = await Bokeh.Plotting.show(figure, plot);
    if (own.touchAction) view.canvas_view.events_el.style.touchAction = own.touchAction;
    plot.onpointermove = event => event.buttons ? tip.hide() : self.point(...inData(event));
    plot.onpointerleave = event => event.pointerType === "mouse" && tip.owner === self && tip.hide();
    plot.onblur = () => tip.owner === self && tip.hide();
    plot.addEventListener("pointerdown", event => pressed = event, true);
    plot.onclick = event => {
      if (event.detail > 1 || Math.hypot(event.clientX - pressed?.clientX, event.clientY - pressed?.clientY) > 5) return;
      undo = own.pick(...inData(event));
      self.point(...inData(event));
    };
    plot.ondblclick = () => {
      undo?.();
      undo = null;
      own.whole();
      tip.hide();
    };
    plot.onkeydown = event => {
      const action = {"+": () => own.zoom(1 / 2), "=": () => own.zoom(1 / 2), "-": () => own.zoom(2), "Escape": () => { own.whole(); tip.hide(); }}[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      action?.();
      if (action || own.key(event.key)) event.preventDefault();
    };
  });
  return self;
}

class TickWords extends Bokeh.BasicTickFormatter {
  doFormat(ticks) { return ticks.map(tick => this.words(tick)); }
}

// An axis has a `label`, and perhaps a `kind` ("time", "log" or "whole" for whole numbers), `names` for its whole
// numbers, a fixed `range`, or values that it must `include`. Only the kind cannot change in `show`.
// A layer has a `kind` of LAYERS, a `colour`, and a `name` if it is in the legend. A `passive` one does not stretch y.
// `tip(x, y)` gives lines of text, `pick(x, y)` answers a click, and `moved(from, to)` a zoom. The arrow keys walk along
// the x of the layer `walk`, and Enter picks. The y axis follows what is in view.
function chart(id, {x, y, layers, walk, tip: tell = () => null, pick, moved}) {
  const axes = {x, y}, typeOf = axis => ({time: "datetime", log: "log"})[axis.kind] ?? "linear";
  const [toLine, fromLine] = x.kind === "log" ? [Math.log, Math.exp] : [Number, Number];
  let data = {}, all = [1, 2], cursor = -1, lastView = "";

  const self = surface(id, {x_axis_type: typeOf(x), y_axis_type: typeOf(y), min_border_left: 58, min_border_right: 12}, {
    zoom(factor) {
      const [from, to] = view().map(toLine), walked = toLine(data[walk]?.x[cursor]);
      const middle = walked > from && walked < to ? walked : (from + to) / 2;
      zoom(...[-1, 1].map(side => fromLine(middle + side * factor * (to - from) / 2)));
    },
    touchAction: "pan-y pinch-zoom",  // a finger that goes up or down scrolls the page
    whole: () => zoom(...all),
    moved() {
      if (lastView !== (lastView = String(view()))) moved?.(...view());
      fit();
    },
    tip: tell,
    pick: (...place) => pick?.(...place),
    key(name) {
      const xs = data[walk]?.x, by = {ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity, Enter: 0}[name];
      if (!xs?.length || by === undefined) return false;
      const [from, to] = view(), inView = at => xs[at] >= from && xs[at] <= to;
      cursor = inView(cursor) || !known(by) ? clamp(cursor + by, 0, xs.length - 1) : nearest(xs.length, at => Math.abs(xs[at] - from));
      if (!inView(cursor)) zoom(xs[cursor] - (to - from) / 2, xs[cursor] + (to - from) / 2);
      const {y: ys, low, high} = data[walk];
      const height = [ys?.[cursor], (low?.[cursor] + high?.[cursor]) / 2, (self.yRange.start + self.yRange.end) / 2].find(known);
      if (name === "Enter") pick?.(xs[cursor], height);
      self.point(xs[cursor], height);
      return true;
    },
  });
  const {figure, xRange, yRange} = self, view = () => [xRange.start, xRange.end], zoomed = () => !self.reset.disabled;
  const drawnAxes = {x: figure.below[0], y: figure.left[0]};
  self.reset.disabled = true;

  figure.add_tools(new Bokeh.BoxZoomTool({dimensions: "width"}));
  figure.xgrid.grid_line_color = null;
  figure.ygrid.grid_line_color = "#e9ecef";
  for (const [name, axis] of Object.entries(drawnAxes)) {
    const {kind} = axes[name];
    axis.setv({
      axis_line_color: name === "x" ? GREY : null, major_tick_line_color: name === "x" ? GREY : null, minor_tick_line_color: null, major_tick_in: 0,
      axis_label_text_font: FONT, axis_label_text_font_style: "normal", axis_label_text_font_size: "13px", axis_label_text_color: "#55606b",
      major_label_text_font: FONT, major_label_text_font_size: "12px", major_label_text_color: "#55606b", major_label_policy: new Bokeh.NoOverlap(),
    });
    if (kind === "whole") axis.ticker = new Bokeh.BasicTicker({min_interval: 1});
    if (kind === "time") {
      axis.formatter = new Bokeh.DatetimeTickFormatter({
        seconds: "%H:%M:%S", minsec: "%H:%M:%S", minutes: "%H:%M", hourmin: "%H:%M", hours: "%H:%M", days: "%e %b", months: "%b %Y",
      });
    } else {
      axis.formatter = new TickWords();
      let whole, short;  // `show` may bring other names
      axis.formatter.words = tick => {
        if (whole !== axes[name].names) short = clipped(whole = axes[name].names, axes[name].letters ?? 10);
        return short ? short[tick] ?? "" : number(tick, 9);
      };
    }
  }

  const parts = Object.entries(layers).map(([key, layer]) => {
    const source = self.source(key, layer.kind === "band" ? ["x", "y"] : LAYERS[layer.kind][0]);
    return {key, layer, source, renderers: LAYERS[layer.kind][1](figure, source, layer)};
  });
  // Layers of one name share an entry, which hides and shows them.
  const entries = [...new Set(parts.map(({layer}) => layer.name).filter(Boolean))].map(name => {
    const named = parts.filter(({layer}) => layer.name === name);
    const entry = element("button", {ariaPressed: "true", onclick() {
      entry.ariaPressed = String(entry.ariaPressed === "false");
      for (const renderer of named.flatMap(part => part.renderers)) renderer.visible = entry.ariaPressed === "true";
      fit();
    }}, legendKey(named.at(-1).layer), name);
    self.legend.append(entry);
    return {entry, named};
  });

  function padded(axis, lists, share) {
    if (axis.range) return axis.range;
    const values = [axis.include ?? [], ...lists];
    if (axis.kind === "log") {
      const [low, high] = extent(...values.map(list => Array.from(list, Math.log)));
      return [low - share * (high - low), high + share * (high - low)].map(Math.exp);
    }
    const [low, high] = extent(...values), margin = Math.max(share * (high - low), axis.kind === "whole" ? 0.5 : 0);
    return [low - margin, high + margin];
  }

  function fit() {
    const [from, to] = view();
    const heights = parts.filter(part => part.renderers[0].visible && !part.layer.passive).flatMap(({key}) => {
      const columns = data[key] ?? {}, inView = (_, at) => !columns.x || ((columns.right ?? columns.x)[at] >= from && columns.x[at] <= to);
      return ["y", "low", "high"].map(name => columns[name]?.filter(inView) ?? []);
    });
    const [start, end] = padded(axes.y, heights, 0.06);
    yRange.setv({start, end});
    self.reset.disabled = from <= all[0] && to >= all[1];
    const across = self.plot.clientWidth, names = axes.x.names;
    drawnAxes.x.ticker.desired_num_ticks = clamp(Math.floor(across / (names ? 45 : 95)), 3, 40);
    drawnAxes.y.ticker.desired_num_ticks = Math.ceil(self.plot.clientHeight / (axes.y.names ? 16 : 60));
  }

  function zoom(from, to) {
    const [first, last] = all.map(toLine), span = Math.max(toLine(to) - toLine(from), x.kind === "whole" ? 3 : (last - first) / 1e7);
    const start = clamp(toLine(from), first, last - span);
    const ends = span < last - first ? [start, start + span].map(fromLine) : all;
    xRange.setv({start: ends[0], end: ends[1]});
    fit();
  }

  return {
    view, zoom,
    whole: () => zoom(...all),
    // `columns` has each layer's columns, by its key; one that is left out is emptied. A zoom is kept.
    show(columns, changes = {}) {
      data = columns;
      for (const name of ["x", "y"]) {
        axes[name] = {...axes[name], ...changes[name]};
        if (drawnAxes[name].axis_label?.text !== axes[name].label) drawnAxes[name].axis_label = new Bokeh.PlainText({text: axes[name].label ?? ""});
      }
      for (const {key, layer, source} of parts) {
        const given = Object.fromEntries(LAYERS[layer.kind][0].map(name =>
          [name, name === "text" ? data[key]?.text ?? [] : Float64Array.from(data[key]?.[name] ?? [], value => value ?? NaN)]));
        source.data = layer.kind === "band" ? outline(given) : given;
      }
      const isEmpty = ({key}) => !Object.values(data[key] ?? {none: []}).every(values => values.some(known));
      for (const {entry, named} of entries) entry.hidden = named.every(isEmpty);
      const kept = zoomed() && view();
      all = padded(axes.x, Object.values(data).flatMap(layer => [layer?.x ?? [], layer?.right ?? []]), axes.x.margin ?? 0.015);
      zoom(...kept || all);
      self.retell();
    },
  };
}

// One node through time: the estimate in its 95% band, with the truth, the readings and marks where there are any.
// `marks` are further layers of dots, such as {suspect: {name, colour, marker}}. `pick(index)` answers a click,
// and `moved(from, to)` a zoom.
function seriesChart(id, {time = true, truthName = "truth", marks = {}, pick, moved} = {}) {
  let shown;
  const closest = x => nearest(shown.x.length, at => Math.abs(shown.x[at] - x));
  const made = chart(id, {
    x: time ? {kind: "time"} : {kind: "whole", label: "round"}, y: {}, walk: "estimate", moved,
    layers: {
      now: {kind: "upright", colour: "#00000020", width: 5},
      band: {kind: "band", name: "95% band", colour: BLUE},
      limits: {kind: "level", name: "alarm", colour: RED, dash: "dashed", passive: true},
      truth: {kind: "line", name: truthName, colour: INK, width: 1},
      estimate: {kind: "line", name: "estimate", colour: BLUE},
      readings: {kind: "dots", name: "read", colour: ORANGE, size: 3.5},
      ...Object.fromEntries(Object.entries(marks).map(([key, mark]) => [key, {kind: "dots", size: 8, width: 1.6, ...mark}])),
    },
    tip(x) {
      const at = closest(x), {estimate, std, truth, read, unit} = shown;
      return at < 0 ? null : [
        time ? timeWords(shown.x[at]) : `round ${shown.x[at]}`,
        `estimate ${plusMinus(estimate[at], std?.[at], unit)}`,
        truth && `${truthName} ${number(truth[at], 6, unit)}`,
        read?.[at] && "read",
        ...Object.keys(marks).map(key => shown.marks?.[key]?.[at] && marks[key].name),
      ];
    },
    pick: pick && (x => pick(closest(x))),
  });
  return {
    ...made,
    // Lists as long as `x`: estimate, and perhaps std, truth, `read` and each of `marks`, which are flags. `limits` are
    // the alarms' levels, and `now` is an x to mark. `name` and `unit` label the axis. `range` is the whole of x, if
    // these are only a part of it.
    show(series) {
      const {x, estimate, std, truth, read, limits = [], now, name, unit, range} = shown = series, places = upTo(x.length);
      const edge = side => places.map(at => known(estimate[at]) && known(std?.[at]) ? estimate[at] + side * DEVIATIONS_95 * std[at] : NaN);
      const flagged = flags => {
        const kept = places.filter(at => flags?.[at]);
        return {x: kept.map(at => x[at]), y: kept.map(at => known(truth?.[at]) ? truth[at] : estimate[at])};
      };
      made.show({
        band: {x, low: edge(-1), high: edge(1)}, estimate: {x, y: estimate}, truth: truth && {x, y: truth}, readings: flagged(read),
        limits: {y: limits.filter(known)}, now: {x: [now].filter(known)},
        ...Object.fromEntries(Object.keys(marks).map(key => [key, flagged(series.marks?.[key])])),
      }, {x: {range}, y: {label: titled(name ?? "value", unit)}});
    },
  };
}

// A Picture of drawing.py. The tip is that of the nearest point.
function picture(id, {x, y, curves}) {
  const layers = {}, columns = {};
  curves.forEach(({x, y, low, high, labels, notes, ...style}, at) => {
    const add = (key, layer, values) => { layers[key + at] = layer; columns[key + at] = values; };
    if (low) add("spread", {kind: style.kind === "line" ? "band" : "whiskers", colour: style.colour, name: style.name}, {x, low, high});
    add("curve", style, style.kind === "level" ? {y} : {x, y});
    if (labels) add("labels", {kind: "text", colour: INK}, {x, y, text: labels});
  });
  const points = curves.flatMap(curve => curve.kind === "level" ? [] : upTo(curve.x.length).map(at => ({curve, at})));
  chart(id, {
    x: {margin: 0.05, ...x}, y, layers, walk: "curve0",
    tip(...place) {
      const {pixels} = byId(id).chart, [left, top] = pixels(...place);
      const {curve, at} = points[nearest(points.length, point => {
        const {curve, at} = points[point], [across, down] = pixels(curve.x[at], curve.y[at]);
        return Math.hypot(across - left, down - top);
      })] ?? {};
      return curve && [
        curve.name, curve.notes?.[at],
        `${x.label}: ${x.names?.[Math.round(curve.x[at])] ?? number(curve.x[at])}`,
        `${y.label}: ${number(curve.y[at])}`,
        known(curve.low?.[at]) && `95% interval: ${number(curve.low[at], 3)} to ${number(curve.high[at], 3)}`,
      ];
    },
  }).show(columns);
}

// Those that are not hidden, and not drawn yet.
function drawPictures() {
  for (const host of document.querySelectorAll("[data-picture]")) {
    if (!host.chart && !host.closest("[hidden]")) picture(host.id, unpack(host.dataset.picture));
  }
}
