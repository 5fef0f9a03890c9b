// A track for each thread. What is chosen here filters the rest of the page.

const MOST_TRACKS = 50;
const BAR_WIDTH = 4;
const SAMPLES_PER_BAR = 6;

class Timeline {
  constructor(profile, onSelect) {
    Object.assign(this, { profile, onSelect, range: null, chosen: new Set() });
    this.ruler = Object.assign(element("div"), { id: "ruler" });
    this.band = element("div");
    this.brush = Object.assign(element("div", this.band), { id: "brush", hidden: !profile.duration });
    this.brush.onpointerdown = (event) => this.drag(event);
    find("#from").onchange = find("#to").onchange = () => this.readInputs();
    find("#clear").onclick = () => (this.chosen.clear(), this.select(null));
    find("#range").hidden = !profile.duration;
    find("#timeline").hidden = false;
  }

  /** Marks the chosen threads; null when none is. */
  get threads() {
    return this.chosen.size ? this.trackOfThread.map((track) => this.chosen.has(track)) : null;
  }

  /** Track 0 is all threads, and those beyond the last track share one. */
  showEvent(event) {
    const { profile } = this;
    const periods = new Float64Array(profile.threads.length);
    this.event = event;
    this.sampleCount = 0;
    for (let row = 0; row < profile.event.length; row++) {
      if (profile.event[row] !== event) continue;
      periods[profile.thread[row]] += profile.period[row];
      this.sampleCount++;
    }
    const groups = this.threadGroups(periods);
    const rest = groups.splice(MOST_TRACKS).flat();
    const describe = ([first, ...others]) =>
      others.length ? { comm: profile.threads[first].comm, size: others.length + 1 } : profile.threads[first];
    const tracks = [{ comm: "All threads" }, ...groups.map(describe)];
    if (rest.length) tracks.push({ comm: "Others", size: rest.length });
    this.trackOfThread = profile.threads.map(() => MOST_TRACKS + 1);
    groups.forEach((group, rank) => group.forEach((thread) => (this.trackOfThread[thread] = rank + 1)));
    this.chosen.clear();
    this.tracks = tracks.map((track, number) => this.makeTrack(track, number));
    const shown = tracks.length === 2 ? this.tracks.slice(1) : this.tracks;
    find("#tracks").replaceChildren(this.ruler, ...shown.flatMap((track) => [track.button, track.canvas]), this.brush);
    this.showSelection();
    this.showShares();
    this.draw();
  }

  /** The heaviest first. When there are too many threads, those of one name go together. */
  threadGroups(periods) {
    const sampled = [...periods.keys()].filter((thread) => periods[thread]);
    const groups = new Map();
    for (const thread of sampled) {
      const key = sampled.length > MOST_TRACKS ? this.profile.threads[thread].comm : thread;
      if (!groups.has(key)) groups.set(key, { threads: [], period: 0 });
      groups.get(key).threads.push(thread);
      groups.get(key).period += periods[thread];
    }
    return [...groups.values()].sort((a, b) => b.period - a.period).map((group) => group.threads);
  }

  makeTrack({ comm, pid, tid, size }, number) {
    const [id, share] = [element("span.muted", tid ?? (size ? counted(size, "thread") : "")), element("span.muted")];
    const button = element("button", element("span", comm), id, share);
    if (tid !== undefined) button.title = `${comm} (pid ${pid}, tid ${tid}). Shift-click to choose several.`;
    button.onclick = ({ shiftKey, ctrlKey, metaKey }) => {
      const wasChosen = this.chosen.delete(number);
      if (!number || !(shiftKey || ctrlKey || metaKey)) this.chosen.clear();
      if (number && !wasChosen) this.chosen.add(number);
      this.select(this.range);
    };
    return { button, share, canvas: element("canvas") };
  }

  draw() {
    const { profile } = this;
    const width = this.ruler.clientWidth;
    const bars = Math.ceil(Math.min(width / BAR_WIDTH, Math.max(this.sampleCount / SAMPLES_PER_BAR, 40)));
    const heights = this.tracks.map(() => new Float64Array(bars));
    for (let row = 0; profile.duration && row < profile.time.length; row++) {
      if (profile.event[row] !== this.event || !profile.period[row]) continue;
      // A sample is shared between the two nearest bars, or a steady rate would look like a sawtooth.
      const position = Math.min(Math.max((profile.time[row] / profile.duration) * bars - 0.5, 0), bars - 1);
      const track = heights[this.trackOfThread[profile.thread[row]]];
      track[Math.floor(position)] += profile.period[row] * (1 - (position % 1));
      track[Math.ceil(position)] += profile.period[row] * (position % 1);
    }
    for (const track of heights.slice(1)) track.forEach((period, bar) => (heights[0][bar] += period));
    const peaks = heights.map((track) => Math.max(...track));
    const color = themeValue("--heat");
    this.tracks.forEach(({ canvas }, number) => {
      const height = canvas.clientHeight;
      const context = freshContext(canvas, width, height);
      const peak = number ? Math.max(...peaks.slice(1)) : peaks[0];
      context.fillStyle = number ? color : themeValue("--muted");
      context.globalAlpha = number ? 1 : 0.5;
      heights[number].forEach((period, bar) => {
        const [left, right] = [bar, bar + 1].map((edge) => Math.round((edge * width) / bars));
        if (period) context.fillRect(left, height, right - left, -Math.max((period / peak) * (height - 4), 1));
      });
    });
    this.drawRuler(width);
  }

  drawRuler(width) {
    const span = this.profile.duration;
    const least = span / Math.max(width / 90, 1);
    const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
    this.ruler.replaceChildren();
    for (let time = 0; time < span * (1 - 50 / width); time += step) {
      this.ruler.appendChild(element("span", duration(time))).style.left = `${(100 * time) / span}%`;
    }
  }

  drag(start) {
    const { left, width } = this.brush.getBoundingClientRect();
    const timeAt = ({ clientX }) => Math.min(Math.max((clientX - left) / width, 0), 1) * this.profile.duration;
    const rangeTo = (event) => {
      const [from, to] = [timeAt(start), timeAt(event)].sort((a, b) => a - b);
      return Math.abs(event.clientX - start.clientX) < 3 ? null : [Math.floor(from), Math.ceil(to)];
    };
    this.brush.setPointerCapture(start.pointerId);
    this.brush.onpointermove = (event) => ((this.range = rangeTo(event)), this.showSelection());
    this.brush.onlostpointercapture = () => {
      this.brush.onpointermove = null;
      this.select(this.range);
    };
    this.range = null;
  }

  readInputs() {
    const read = (input, otherwise) => (input.value === "" ? otherwise : Math.round(input.valueAsNumber * 1e9));
    const ends = [read(find("#from"), 0), read(find("#to"), this.profile.duration)];
    this.select(ends.map((time) => Math.min(Math.max(time, 0), this.profile.duration)).sort((a, b) => a - b));
  }

  select(range) {
    this.range = range;
    this.showSelection();
    this.showShares();
    this.onSelect();
  }

  /** Each track's share of the chosen time. */
  showShares() {
    const { event, time, thread, period } = this.profile;
    const [from, to] = this.range ?? [0, Infinity];
    const periods = new Float64Array(MOST_TRACKS + 2);
    for (let row = 0; row < time.length; row++) {
      if (event[row] !== this.event || time[row] < from || time[row] > to) continue;
      periods[0] += period[row];
      periods[this.trackOfThread[thread[row]]] += period[row];
    }
    this.tracks.forEach(({ share }, number) => (share.textContent = percent(periods[number], periods[0])));
  }

  showSelection() {
    const { range, profile } = this;
    const [from, to] = range ?? [0, profile.duration];
    this.band.hidden = !range;
    this.band.style.left = `${(100 * from) / profile.duration}%`;
    this.band.style.width = `${(100 * (to - from)) / profile.duration}%`;
    const decimals = profile.duration < 1e8 ? 1e6 : 1e4;
    find("#from").value = Math.floor((from / 1e9) * decimals + 1e-6) / decimals;
    find("#to").value = Math.ceil((to / 1e9) * decimals - 1e-6) / decimals;
    const recorded = (time) => `${BigInt(profile.startTime) + BigInt(time)}`.padStart(10, "0").replace(/.{9}$/, ".$&");
    find("#time-option").textContent = range ? `--time ${recorded(from)},${recorded(to)}` : "";
    find("#clear").disabled = !range && !this.chosen.size;
    this.tracks.forEach(({ button, canvas }, number) => {
      button.setAttribute("aria-pressed", this.chosen.has(number));
      canvas.classList.toggle("off", this.chosen.size > 0 && !this.chosen.has(number));
    });
  }
}
