// A track for each thread. What is chosen here filters the rest of the page.

const LEAST_DRAG = 3;
const NOTABLE_SHARE = 0.02;

class Timeline {
  constructor(profile, page) {
    Object.assign(this, { profile, page });
    this.ruler = Object.assign(element("div"), { id: "ruler" });
    [this.band, this.waitMark] = [element("div.band"), element("div.wait-mark")];
    this.brush = Object.assign(element("div", this.band, this.waitMark), { id: "brush", hidden: !profile.duration });
    this.brush.onpointerdown = (event) => event.button === 0 && this.drag(event);
    find("#from").onchange = find("#to").onchange = () => this.readInputs();
    find("#clear").onclick = () => (page.change({ tids: [], range: null }), this.showRange(null));
    find("#range").hidden = !profile.duration;
    find("#timeline").hidden = false;
    if (profile.stretchStart) find("#timeline .hint").textContent = "Drag to choose a time; click a name or a wait";
    if (profile.hasAllStates === false) find("#state-note").textContent = "Only the longest stretches are drawn";
  }

  /** Track 0 is all threads. */
  showEvent(event, chosenTids) {
    const planned = planTracks(this.profile, event, chosenTids);
    const trackOfTid = new Map(planned.flatMap((track, index) => track.tids.map((tid) => [tid, index + 1])));
    this.event = event;
    this.trackOfThread = this.profile.threads.map(({ tid }) => trackOfTid.get(tid) ?? 0);
    this.tracks = [{ name: "All threads", tids: [] }, ...planned].map((track) => this.makeTrack(track));
    const shown = planned.length === 1 ? this.tracks.slice(1) : this.tracks;
    find("#tracks").replaceChildren(this.ruler, ...shown.flatMap((track) => [track.button, track.canvas]), this.brush);
  }

  makeTrack({ name, periodOfName = new Map(), period, pid, tids }) {
    // Most threads begin under their parent's name, which is worth a mention only if they ran under it for a while.
    const names = [...periodOfName.keys()];
    const others = names.filter((other) => other !== name && periodOfName.get(other) > NOTABLE_SHARE * period);
    const id = tids.length > 1 ? counted(tids.length, "thread") : (tids[0] ?? "");
    const title = element(
      "span",
      name,
      element("span.muted", ` ${id}`, others.length ? ` · also ${others.join(", ")}` : ""),
    );
    const share = element("span.muted");
    const choose = ({ shiftKey, ctrlKey, metaKey }) => {
      const chosen = this.page.view.tids;
      const rest = chosen.filter((tid) => !tids.includes(tid));
      if (tids.length && (shiftKey || ctrlKey || metaKey))
        this.page.change({ tids: rest.length < chosen.length ? rest : [...rest, ...tids] });
      else this.page.change({ tids: chosen.length && !rest.length ? [] : tids });
    };
    const made = Object.assign(element("button", title, share), { onclick: choose });
    if (tids.length === 1)
      made.title = `${names.join(", then ")} (pid ${pid}, tid ${tids[0]}). Shift-click to choose several.`;
    return { tids, button: made, share, canvas: element("canvas") };
  }

  draw(isKept) {
    const { profile, trackOfThread, tracks } = this;
    const width = this.ruler.clientWidth;
    if (!profile.duration || !width) return;
    const { isDerived, name } = profile.events[this.event];
    const heights = activity(profile, this.event, trackOfThread, tracks.length - 1, width, isKept);
    const states = profile.stretchStart && stateActivity(profile, trackOfThread, tracks.length - 1, width);
    const peaks = heights.map(peakOf);
    const [colors, heat, muted, highest] = [
      stateColors(),
      themeValue("--heat"),
      themeValue("--muted"),
      Math.max(...peaks.slice(1)),
    ];
    tracks.forEach(({ canvas }, number) => {
      const height = canvas.clientHeight;
      const context = freshContext(canvas, width, height);
      // A thread's states are all there is to say of its `wall` time.
      const strip = states && number ? (name === "wall" ? height - 4 : STATE_STRIP_HEIGHT) : 0;
      if (strip)
        drawLayers(context, states[number], colors, {
          width,
          bottom: height,
          height: strip - 1,
          peak: peakOf(states[number]),
        });
      if (strip > STATE_STRIP_HEIGHT) return;
      context.globalAlpha = number || isDerived ? 1 : 0.5;
      const area = { width, bottom: height - strip, height: height - strip - 4, peak: number ? highest : peaks[0] };
      drawLayers(context, heights[number], isDerived ? colors : [number ? heat : muted], area);
    });
    const used = new Set(profile.stretchState);
    find("#state-legend").replaceChildren(
      ...[...used].sort().map((state) => legendItem([profile.stateNames[state], colors[state]])),
    );
    find("#timeline .foot").hidden = !used.size;
    this.drawRuler(width);
  }

  drawRuler(width) {
    const span = this.profile.duration;
    const least = span / Math.max(width / 90, 3);
    const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
    this.ruler.replaceChildren();
    for (let time = 0; time < span * (1 - 50 / width); time += step) {
      this.ruler.appendChild(element("span", duration(time))).style.left = `${(100 * time) / span}%`;
    }
  }

  drag(start) {
    const { left, width } = this.brush.getBoundingClientRect();
    const timeAt = (x) => Math.min(Math.max((x - left) / width, 0), 1) * this.profile.duration;
    let range = null;
    this.brush.setPointerCapture(start.pointerId);
    this.brush.onpointermove = ({ clientX }) => {
      if (!range && Math.abs(clientX - start.clientX) < LEAST_DRAG) return;
      range = [
        Math.floor(timeAt(Math.min(start.clientX, clientX))),
        Math.ceil(timeAt(Math.max(start.clientX, clientX))),
      ];
      this.showRange(range);
    };
    this.brush.onlostpointercapture = () => {
      this.brush.onpointermove = null;
      const track = this.tracks.findIndex(
        ({ canvas }) =>
          canvas.isConnected &&
          start.clientY >= canvas.getBoundingClientRect().top &&
          start.clientY < canvas.getBoundingClientRect().bottom,
      );
      const near = [timeAt(start.clientX - 1), timeAt(start.clientX + 1)];
      const wait =
        !range && track > 0 ? longestWait(this.profile, near, (thread) => this.trackOfThread[thread] === track) : null;
      this.page.change(wait === null ? { range } : { wait });
    };
  }

  /** What is typed stays as it is: an end that makes no range yet may only be waiting for the other. */
  readInputs() {
    const { duration: end } = this.profile;
    const inputs = [find("#from"), find("#to")];
    const [from, to] = inputs.map((input, index) =>
      input.value.trim() ? Math.round(input.value.replace(",", ".") * 1e9) : index * end,
    );
    const extent = `The recording runs from 0 to ${this.seconds(end, Math.ceil)} s`;
    let problem = "";
    if (Number.isNaN(from + to)) problem = "Type a number of seconds.";
    else if (from > end || to < 0) problem = `${extent}, so the selection stays as it was.`;
    else if (from > to) problem = "From is later than To, so the selection stays as it was.";
    if (!problem) this.page.change({ range: from <= 0 && to >= end ? null : [Math.max(from, 0), Math.min(to, end)] });
    if (!problem && (from < 0 || to / 1e9 > this.seconds(end, Math.ceil))) {
      this.showRange(this.page.view.range);
      problem = `${extent}, so the range was cut to that.`;
    }
    find("#range-problem").textContent = problem;
  }

  seconds(time, round) {
    const unit = this.profile.duration < 1e8 ? 1e3 : 1e5;
    return (round(time / unit) * unit) / 1e9;
  }

  showRange(range) {
    const [from, to] = range ?? [0, this.profile.duration];
    this.stretchOver(this.band, range);
    [find("#from").value, find("#to").value] = [this.seconds(from, Math.floor), this.seconds(to, Math.ceil)];
    find("#range-problem").textContent = "";
  }

  stretchOver(mark, range) {
    mark.hidden = !range;
    if (!range) return;
    mark.style.left = `${(100 * range[0]) / this.profile.duration}%`;
    mark.style.width = `${(100 * (range[1] - range[0])) / this.profile.duration}%`;
  }

  showWait(wait) {
    const { stretchStart, stretchLength, stretchThread } = this.profile;
    this.stretchOver(
      this.waitMark,
      wait === null ? null : [stretchStart[wait], stretchStart[wait] + stretchLength[wait]],
    );
    if (wait === null) return;
    const { offsetTop, offsetHeight } = this.tracks[this.trackOfThread[stretchThread[wait]]].canvas;
    Object.assign(this.waitMark.style, { top: `${offsetTop}px`, height: `${offsetHeight}px` });
    const list = find("#track-list");
    list.scrollTop = Math.min(Math.max(list.scrollTop, offsetTop + offsetHeight - list.clientHeight), offsetTop);
  }

  /** Marks the chosen tracks, and gives each its share of the chosen time. */
  showSelection({ range, tids }, isKept) {
    const { profile } = this;
    const [periods, chosen] = [new Float64Array(this.tracks.length), new Set(tids)];
    for (let row = 0; row < profile.time.length; row++) {
      if (profile.event[row] !== this.event || !isKept[profile.node[row]]) continue;
      const period = range ? Math.max(profile.periodWithin(row, range[0], range[1]), 0) : profile.period[row];
      periods[0] += period;
      periods[this.trackOfThread[profile.thread[row]]] += period;
    }
    const { isDerived } = profile.events[this.event];
    this.tracks.forEach((track, number) => {
      const isChosen = track.tids.some((tid) => chosen.has(tid));
      track.share.textContent = isDerived ? duration(periods[number]) : percent(periods[number], periods[0]);
      track.button.setAttribute("aria-pressed", isChosen);
      track.canvas.classList.toggle("off", chosen.size > 0 && !isChosen);
    });
    find("#clear").disabled = !range && !chosen.size;
  }
}
