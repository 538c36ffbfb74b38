// What every page has: its data, numbers in words, tables and pickers.
// Users' text reaches a page only as text nodes and as text on a canvas.

const BLUE = "#0b6e99", ORANGE = "#e08a00", INK = "#333333", GREY = "#999999", RED = "#c62828", PURPLE = "#8e4a9e";
const DEVIATIONS_95 = 1.96;

const byId = id => document.getElementById(id);
const known = Number.isFinite;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const upTo = length => Array.from({length}, (_, at) => at);
const count = value => value.toLocaleString("en");
/** The names in `most` letters each, cut where that tells most of them apart: "Block A…12" rather than "Block A /…". */
function clipped(names, most) {
  const keeping = end => names.map(name => name.length > most ? `${name.slice(0, most - 1 - end)}…${name.slice(name.length - end)}` : name);
  const middleFirst = upTo(most).sort((one, other) => Math.abs(2 * one + 2 - most) - Math.abs(2 * other + 2 - most));
  return [0, ...middleFirst].map(keeping).reduce((best, each) => new Set(each).size > new Set(best).size ? each : best);
}
const titled = (words, unit) => unit ? `${words} (${unit})` : words;
// A page's times are milliseconds on the readings' own clock, which is treated as UTC whatever the reader's zone.
const timeWords = ms => new Date(ms).toISOString().slice(0, 19).replace("T", " ").replace(/:00$/, "");

function number(value, digits = 4, unit = "") {
  if (!known(value)) return "none";
  const size = Math.abs(value), plain = size === 0 || (size >= 1e-4 && size < 1e9);
  const rounded = size >= 10 ** digits && plain ? Math.round(value) : Number(value.toPrecision(digits));
  return (plain ? String(rounded) : rounded.toExponential()) + (unit ? " " + unit : "");
}

// An estimate with its 95% error bar, and no more digits than that warrants.
function plusMinus(value, std, unit) {
  if (!known(value) || !(std > 0)) return number(value, 6, unit);
  const bar = DEVIATIONS_95 * std, digits = 2 + Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(bar));
  return `${number(value, clamp(digits, 2, 7))} ± ${number(bar, 2, unit)}`;
}

// The least and the greatest known value of some lists, which are never the same.
function extent(...lists) {
  let low = Infinity, high = -Infinity;
  for (const list of lists) for (const value of list) {
    if (!known(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low > high ? [0, 1] : [low, high > low ? high : low + (Math.abs(low) / 100 || 1)];
}

// The index at which `distance` is least, or -1.
function nearest(length, distance) {
  let best = -1, least = Infinity;
  for (let at = 0; at < length; at++) {
    const found = distance(at);
    if (found < least) [best, least] = [at, found];
  }
  return best;
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// JSON in which `packed` of page.py has put arrays. Each becomes a typed array, or a list of them if it has rows.
function unpack(text) {
  const types = {f4: Float32Array, f8: Float64Array, u1: Uint8Array, u2: Uint16Array, i4: Int32Array};
  return JSON.parse(text, (_, value) => {
    if (typeof value?.packed !== "string") return value;
    const letters = atob(value.packed), bytes = new Uint8Array(letters.length), [rows, width] = value.shape;
    for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
    const flat = new types[value.type](bytes.buffer);
    return width === undefined ? flat : upTo(rows).map(row => flat.subarray(row * width, (row + 1) * width));
  });
}

// A table whose headings sort it. The template writes the head, and either it or `show` writes the body.
// A cell sorts by its data-value if it has one, and an empty cell goes last. `pick(key)` makes the first cells buttons.
function table(id, pick) {
  const host = byId(id), headings = [...host.tHead.rows[0].cells], body = host.tBodies[0] ?? host.createTBody();
  const byName = new Intl.Collator("en", {numeric: true}).compare;
  let chosen = null;

  function sort() {
    const column = headings.findIndex(heading => heading.ariaSort);
    if (column < 0) return;
    const sign = headings[column].ariaSort === "ascending" ? 1 : -1;
    const keyed = [...body.rows].map(row => ({row, text: row.cells[column].textContent, value: parseFloat(row.cells[column].dataset.value)}));
    keyed.sort((one, other) => !one.text - !other.text
      || sign * (known(one.value) && known(other.value) ? one.value - other.value : byName(one.text, other.text)));
    body.append(...keyed.map(({row}) => row));
  }

  function choose(key) {
    chosen = String(key);
    for (const row of body.rows) row.classList.toggle("chosen", row.dataset.key === chosen);
  }

  function addButtons() {
    for (const row of pick ? body.rows : []) {
      row.cells[0].append(element("button", {onclick: () => pick(Number(row.dataset.key))}, ...row.cells[0].childNodes));
    }
  }

  headings.forEach((heading, column) => heading.append(element("button", {onclick() {
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : column === 0 || heading.matches(".words");
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    sort();
  }}, ...heading.childNodes)));
  addButtons();
  sort();

  return {
    choose,
    // A row's cells that are not empty, each with its heading, but for the first.
    facts: key => [...body.querySelector(`[data-key="${key}"]`).cells].map((cell, column) => [headings[column].textContent, cell.textContent]).filter(([, words], column) => column && words),
    // A row is a list of cells, and its key is its place in `rows`. A cell is text, a number, or [text, value].
    show(rows) {
      const focused = body.contains(document.activeElement) && document.activeElement.closest("tr").dataset.key;
      body.replaceChildren(...rows.map((cells, key) => {
        const row = element("tr", {}, ...cells.map((cell, column) => {
          const [text, value] = Array.isArray(cell) ? cell : typeof cell === "number" ? [known(cell) ? number(cell) : "", cell] : [cell ?? ""];
          const made = element("td", {className: headings[column].className}, text);
          if (known(value)) made.dataset.value = value;
          return made;
        }));
        row.dataset.key = key;
        return row;
      }));
      addButtons();
      sort();
      choose(chosen);
      if (focused) body.querySelector(`[data-key="${focused}"] button`)?.focus({preventScroll: true});
    },
  };
}

// Fills a <dl class="facts"> from pairs of a name and its words. A pair that is false is left out.
function showFacts(id, pairs) {
  byId(id).replaceChildren(...pairs.filter(Boolean).flatMap(([name, words]) => [element("dt", {}, name), element("dd", {}, words)]));
}

// Buttons in #quantities, if there are several. It shows the elements whose data-quantity is the chosen one's index,
// and calls `change(index)`, at once for the first.
function quantitySwitch(quantities, change) {
  const buttons = quantities.map(({name, unit}, at) => element("button", {onclick: () => choose(at)}, titled(name ?? "", unit)));
  function choose(chosen) {
    buttons.forEach((button, at) => button.ariaPressed = String(at === chosen));
    for (const part of document.querySelectorAll("[data-quantity]")) part.hidden = Number(part.dataset.quantity) !== chosen;
    change(chosen);
    drawPictures();
  }
  byId("quantities").replaceChildren(...buttons);
  byId("quantities").hidden = buttons.length < 2;
  choose(0);
}

// A menu of the nodes in a <select>, which calls `change(index)`.
function nodeMenu(id, names, change) {
  byId(id).replaceChildren(...names.map((name, at) => new Option(name, at)));
  byId(id).onchange = () => change(Number(byId(id).value));
}

// A slider over `length` places, with a step each way. `change(place)` returns the words that stand under it.
// Returns a function that goes to a place, which in turn returns how to go back.
function slider(id, length, change) {
  const input = element("input", {type: "range", max: length - 1, ariaLabel: "Round", oninput: () => move(input.value)});
  const step = (by, ariaLabel, sign) => element("button", {ariaLabel, onclick: () => move(Number(input.value) + by)}, sign);
  const output = element("output");
  function move(place) {
    const before = input.value;
    input.value = place;
    input.ariaValueText = output.textContent = change(Number(input.value));
    return () => move(before);
  }
  byId(id).append(step(-1, "Earlier round", "‹"), input, step(1, "Later round", "›"), output);
  return move;
}
