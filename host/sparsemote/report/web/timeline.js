// A round's frames: a row a station, a box a frame. In a large network only those who send within the view get a row,
// so zooming in on the time parts the rows too. Returns a function that shows the round at a place of the slider.

const MOST_ROWS = 80;

function timeline() {
  const {frames, names} = data, stations = upTo(names.length);
  const start = frame => frames.startMs[frame] / 1000, end = frame => (frames.startMs[frame] + frames.airMs[frame]) / 1000;
  let own = [], rows = stations, visited = -1, shownPlace = -1;  // `visited` is the collision last jumped to

  const made = chart("timeline", {
    x: {label: "time into the round (s)"}, y: {kind: "whole", label: "sender"}, walk: "frames",
    layers: {frames: {kind: "boxes", name: "a frame", colour: BLUE}, collided: {kind: "boxes", name: "collided at some receiver", colour: RED, width: 2.5}},
    moved: (...view) => stations.length > MOST_ROWS && draw(...view),
    tip(second, row) {
      const [from, to] = made.view(), slack = (to - from) / 300, station = rows[Math.round(row)];
      const frame = own.find(frame => frames.station[frame] === station && start(frame) - slack <= second && second <= end(frame) + slack);
      return frame === undefined ? null : [
        names[station],
        `${frames.bytes[frame]} bytes at ${start(frame)} s, for ${frames.airMs[frame]} ms`,
        frames.collisions[frame] && `receptions spoiled: ${frames.collisions[frame]}`,
      ];
    },
  });

  function draw(from, to) {
    const seen = stations.length > MOST_ROWS ? own.filter(frame => end(frame) >= from && start(frame) <= to) : own;
    const senders = new Set(seen.map(frame => frames.station[frame]));
    rows = stations.filter(station => stations.length <= MOST_ROWS || senders.has(station));
    const rowOf = new Map(rows.map((station, row) => [station, row])), boxes = {frames: noBoxes(), collided: noBoxes()};
    for (const frame of seen) {
      const row = rowOf.get(frames.station[frame]);
      addBox(boxes[frames.collisions[frame] ? "collided" : "frames"], start(frame), end(frame), row - 0.35, row + 0.35);
    }
    made.show(boxes, {x: {include: extent([0], own.map(end))}, y: {names: rows.map(station => names[station]), range: [Math.max(rows.length, 1) - 0.4, -0.6]}});
  }

  byId("collision").onclick = () => {
    const collided = own.filter(frame => frames.collisions[frame]);
    visited = collided.find(frame => visited < 0 || start(frame) > end(visited)) ?? collided[0];
    const margin = 6 * (end(visited) - start(visited));
    made.zoom(start(visited) - margin, end(visited) + margin);
  };

  return place => {
    if (place === shownPlace) return;
    const first = frames.first[place], kept = frames.first[place + 1] - first;
    [own, visited, shownPlace] = [upTo(kept).map(frame => first + frame), -1, place];
    byId("frames").textContent = `Frames in round ${data.shown[place]}: ${count(frames.count[place])}, of which ${count(frames.collided[place])} collided.`
      + (kept < frames.count[place] ? ` To keep this file small, ${kept ? `only the first ${count(kept)}` : "none"} are drawn; the trace has them all.` : "")
      + (stations.length > MOST_ROWS ? " Only stations that send within the view have a row." : "");
    byId("collision").disabled = !own.some(frame => frames.collisions[frame]);
    made.whole();
    draw(-Infinity, Infinity);
  };
}
