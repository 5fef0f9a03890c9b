// One wait: where the thread stopped, and who woke it.

/** The codes of WokenBy in model/scheduling.py. */
const [BY_NOTHING_RECORDED, BY_THREAD, BY_INTERRUPT, BY_EXIT] = [0, 1, 2, 3];

/** The waits that reach into a range of time, on the threads that `isWanted`. */
function waitsWithin(profile, [from, to], isWanted) {
  const { stretchStart: start, stretchLength: length, stretchState: state, stretchThread: thread } = profile;
  const waits = [];
  for (let at = 0; at < (start?.length ?? 0) && start[at] <= to; at++) {
    if (state[at] && start[at] + length[at] >= from && isWanted(thread[at])) waits.push(at);
  }
  return waits;
}

const longestFirst = (profile, waits) => waits.sort((a, b) => profile.stretchLength[b] - profile.stretchLength[a]);
const longestWait = (profile, range, isWanted) =>
  longestFirst(profile, waitsWithin(profile, range, isWanted))[0] ?? null;

class WaitPanel {
  constructor(profile, page) {
    Object.assign(this, { profile, page });
    find("#longest-wait").onclick = () => this.step(0);
    find("#longer-wait").onclick = () => this.step(-1);
    find("#shorter-wait").onclick = () => this.step(1);
    find("#close-wait").onclick = () => page.change({ wait: null });
  }

  /** Among the waits of the selection, by length. */
  step(by) {
    const { range, threads } = this.page.selection;
    const waits = longestFirst(
      this.profile,
      waitsWithin(this.profile, range ?? [0, Infinity], (thread) => !threads || threads[thread]),
    );
    const rank = by ? Math.min(Math.max(waits.indexOf(this.page.view.wait) + by, 0), waits.length - 1) : 0;
    if (waits.length) this.page.change({ wait: waits[rank] });
    else find("#range-problem").textContent = "No thread waits in this selection.";
  }

  show(wait, stacks) {
    const { profile, page } = this;
    find("#wait").hidden = wait === null;
    if (wait === null) return;
    const [start, length] = [profile.stretchStart[wait], profile.stretchLength[wait]];
    const state = capitalised(profile.stateNames[profile.stretchState[wait]]);
    find("#wait-title").textContent = `${state} for ${duration(length)}, from ${(start / 1e9).toFixed(6)} s`;
    find("#wait-range").onclick = () => page.change({ range: [start, start + length] });
    const waker = profile.wakerNode[wait] ? this.stackList(stacks, profile.wakerNode[wait] - 1) : "";
    find("#sleeper").replaceChildren(
      element("h3", `${this.threadName(profile.stretchThread[wait])} waited in`),
      this.stackList(stacks, profile.stretchNode[wait]),
    );
    find("#waker").replaceChildren(element("h3", this.wakerTitle(wait)), waker);
  }

  threadName(thread) {
    const { comm, tid } = this.profile.threads[thread];
    return `${comm} (${tid})`;
  }

  wakerTitle(wait) {
    const { wokenBy, waker, wakerNode, stateNames, stretchState } = this.profile;
    const [name, place] = [waker[wait] ? this.threadName(waker[wait] - 1) : "a thread", wakerNode[wait] ? " in" : ""];
    if (wokenBy[wait] === BY_THREAD) return `Woken by ${name}${place}`;
    if (wokenBy[wait] === BY_INTERRUPT) return `Woken by a timer or an interrupt${place}`;
    if (wokenBy[wait] === BY_EXIT) return `It ran on when ${name} ended`;
    return stateNames[stretchState[wait]] === "preempted"
      ? "It needed only a CPU, and no wake-up"
      : "No wake-up was recorded";
  }

  /** The kernel's part is much the same in every wait, so it is folded if there is another. */
  stackList(stacks, node) {
    const { profile } = this;
    const frames = stacks.framesOf(node);
    const item = (frame) => {
      const line = profile.frameLine[frame]
        ? `${baseName(profile.paths[profile.frameFile[frame]])}:${profile.frameLine[frame]}`
        : "";
      return element(
        "li",
        this.page.linkTo(stacks.frameLabel[frame]),
        element("span.muted", line || profile.binaryOf(profile.frameLabel[frame])),
      );
    };
    const inKernel = Math.max(
      frames.findIndex((frame) => profile.kindOf(profile.frameLabel[frame]) !== "kernel"),
      0,
    );
    const folded = element(
      "details",
      element("summary", `${counted(inKernel, "frame")} in the kernel`),
      element("ul", ...frames.slice(0, inKernel).map(item)),
    );
    if (!frames.length) return element("p.muted", "The transforms hide all its frames.");
    return element("div.stack", inKernel ? folded : "", element("ul", ...frames.slice(inKernel).map(item)));
  }
}
