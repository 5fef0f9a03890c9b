// Which threads share a track, and the drawing of tracks.

const MOST_TRACKS = 50;
const BAR_WIDTH = 4;
const SAMPLES_PER_BAR = 6;
const STATE_STRIP_HEIGHT = 7;

/**
 * The tracks, the heaviest first, each with its `tids` and `name`. A thread has one track, whatever names it took.
 * When there are too many, those of one name go together, and the lightest share the last track.
 */
function planTracks(profile, event, chosenTids) {
  const byTid = new Map();
  const periods = new Float64Array(profile.threads.length);
  const firstSeen = new Float64Array(profile.threads.length).fill(Infinity);
  for (let row = profile.event.length - 1; row >= 0; row--) {
    if (profile.event[row] === event) periods[profile.thread[row]] += profile.period[row];
    firstSeen[profile.thread[row]] = row;
  }
  const hasStates = new Set(profile.stretchThread);
  for (const thread of [...periods.keys()].sort((a, b) => firstSeen[a] - firstSeen[b] || 0)) {
    const { comm, pid, tid } = profile.threads[thread];
    if (!periods[thread] && !hasStates.has(thread) && !chosenTids.includes(tid)) continue;
    if (!byTid.has(tid)) byTid.set(tid, { tids: [tid], pid, periodOfName: new Map(), period: 0, heaviest: -1 });
    const track = byTid.get(tid);
    track.periodOfName.set(comm, (track.periodOfName.get(comm) ?? 0) + periods[thread]);
    if (periods[thread] > track.heaviest) Object.assign(track, { name: comm, heaviest: periods[thread] });
    track.period += periods[thread];
  }
  const joined = (tracks, name) => {
    const period = tracks.reduce((sum, track) => sum + track.period, 0);
    return tracks.length > 1 ? { name, tids: tracks.flatMap((track) => track.tids), period } : tracks[0];
  };
  let tracks = [...byTid.values()];
  if (tracks.length > MOST_TRACKS)
    tracks = Array.from(
      Map.groupBy(tracks, (track) => track.name),
      ([name, alike]) => joined(alike, name),
    );
  tracks.sort((a, b) => b.period - a.period);
  if (tracks.length > MOST_TRACKS) tracks.push(joined(tracks.splice(MOST_TRACKS), "Others"));
  return tracks;
}

/** Adds an amount that is spread evenly from one position to another. */
function spread(bars, from, to, amount) {
  const last = Math.min(Math.floor(to), bars.length - 1);
  if (to <= from) return void (bars[last] += amount);
  for (let bar = Math.min(Math.max(Math.floor(from), 0), last); bar <= last; bar++) {
    bars[bar] += (amount * (Math.min(to, bar + 1) - Math.max(from, bar))) / (to - from);
  }
}

/** For each track, and before them for all together: for each state, the event's period in each bar. */
function activity(profile, event, trackOfThread, trackCount, width, isKept) {
  const { isDerived } = profile.events[event];
  const rowCount = profile.event.reduce((sum, own) => sum + (own === event), 0);
  const bars = Math.ceil(isDerived ? width : Math.min(width / BAR_WIDTH, Math.max(rowCount / SAMPLES_PER_BAR, 40)));
  const layers = () => (isDerived ? profile.stateNames : [0]).map(() => new Float64Array(bars));
  const heights = Array.from({ length: trackCount + 1 }, layers);
  const scale = bars / profile.duration;
  for (let row = 0; row < profile.time.length; row++) {
    if (profile.event[row] !== event || !profile.period[row] || !isKept[profile.node[row]]) continue;
    const layer = heights[trackOfThread[profile.thread[row]]][profile.state[row]];
    const end = profile.time[row] * scale;
    // A sample is shared between the two nearest bars, or a steady rate would look like a sawtooth.
    const middle = Math.min(Math.max(end, 0.5), bars - 0.5);
    if (isDerived) spread(layer, end - profile.lengthOf(row) * scale, end, profile.period[row]);
    else spread(layer, middle - 0.5, middle + 0.5, profile.period[row]);
  }
  for (const track of heights.slice(1)) {
    track.forEach((layer, state) => layer.forEach((period, bar) => (heights[0][state][bar] += period)));
  }
  return heights;
}

/** The same for the time that threads spent in each state, with a bar for each pixel. */
function stateActivity(profile, trackOfThread, trackCount, width) {
  const heights = Array.from({ length: trackCount + 1 }, () => profile.stateNames.map(() => new Float64Array(width)));
  const scale = width / profile.duration;
  profile.stretchStart.forEach((start, stretch) => {
    const length = profile.stretchLength[stretch];
    const layer = heights[trackOfThread[profile.stretchThread[stretch]]][profile.stretchState[stretch]];
    spread(layer, start * scale, (start + length) * scale, length);
  });
  return heights;
}

const peakOf = (layers) =>
  layers[0].reduce(
    (peak, _, bar) =>
      Math.max(
        peak,
        layers.reduce((sum, layer) => sum + layer[bar], 0),
      ),
    0,
  );

/** Layers lie on each other, from `bottom` up to `height` for a sum of `peak`. */
function drawLayers(context, layers, colors, { width, bottom, height, peak }) {
  const bars = layers[0].length;
  for (let bar = 0; bar < bars; bar++) {
    const [left, right] = [bar, bar + 1].map((edge) => Math.round((edge * width) / bars));
    let y = bottom;
    layers.forEach((layer, state) => {
      if (layer[bar] <= 0) return;
      const size = Math.max((layer[bar] / peak) * height, y === bottom ? 1 : 0);
      context.fillStyle = colors[state];
      context.fillRect(left, (y -= size), right - left, size);
    });
  }
}
