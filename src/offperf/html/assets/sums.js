// The sums over a selection of the samples: for each node of the call tree, each function, and each line of one.

/** `own` is what was sampled at a node, and `total` adds what it calls. `states` has a `total` for each state. */
class Weights {
  /** `selection` has an `event`, a `range` or null, and marks for `threads` or null. */
  constructor(tree, selection, side) {
    const { profile } = tree;
    const perNode = () => new Float64Array(tree.size);
    Object.assign(this, { tree, profile, own: perNode(), ownSamples: perNode() });
    [this.ofSite, this.samplesOfSite] = [new Float64Array(profile.siteCount), new Float64Array(profile.siteCount)];
    this.states = profile.events[selection.event].isDerived && profile.command ? profile.stateNames.map(perNode) : null;
    const instructions = new Float64Array(profile.instructionCount + 1);
    const [from, to] = selection.range ?? [0, Infinity];
    for (let row = 0; row < profile.site.length; row++) {
      if (profile.event[row] !== selection.event || profile.side[row] !== side) continue;
      if (selection.threads && !selection.threads[profile.thread[row]]) continue;
      const site = profile.site[row];
      const node = tree.nodeOfSite[site];
      const period = selection.range ? profile.periodWithin(row, from, to) : profile.period[row];
      if (!node || period < 0) continue;
      this.ofSite[site] += period;
      this.samplesOfSite[site] += profile.samples[row];
      this.own[node] += period;
      this.ownSamples[node] += profile.samples[row];
      instructions[profile.instruction[row]] += period;
      if (this.states) this.states[profile.state[row]][node] += period;
    }
    this.instructions = instructions.subarray(1);
    this.ownStates = this.states;
    this.states &&= this.states.map((own) => this.inclusive(own));
    [this.total, this.totalSamples] = [this.inclusive(this.own), this.inclusive(this.ownSamples)];
  }

  inclusive(own) {
    const total = own.slice();
    for (let node = total.length - 1; node > 0; node--) total[this.tree.parent[node]] += total[node];
    return total;
  }

  /** As in `offperf report`, a function's Self takes in the code that is inlined into it, whose Self is then a part. */
  functionRows() {
    const { tree, profile } = this;
    const perLabel = () => new Float64Array(profile.names.length);
    const [total, whole, part] = [perLabel(), ...[0, 1].map(() => ({ self: perLabel(), samples: perLabel() }))];
    for (let node = 1; node < tree.size; node++) if (tree.outermost[node]) total[tree.label[node]] += this.total[node];
    const credit = (sums, label, site) => {
      sums.self[label] += this.ofSite[site];
      sums.samples[label] += this.samplesOfSite[site];
    };
    for (let site = 1; site < profile.siteCount; site++) {
      if (!this.samplesOfSite[site]) continue;
      const innermost = tree.label[tree.nodeOfSite[site]];
      const symbol = tree.stacks.frameLabel[tree.stacks.symbolOf[profile.siteNode[site]]] ?? innermost;
      credit(whole, symbol, site);
      // A stack may start within the symbol that gets its Self, and a total is never less than that.
      let node = tree.nodeOfSite[site];
      while (node && tree.label[node] !== symbol) node = tree.parent[node];
      if (!node) total[symbol] += this.ofSite[site];
      if (profile.kindOf(innermost) === "inlined") credit(part, innermost, site);
    }
    const rows = [];
    profile.names.forEach((name, label) => {
      const [kind, isPart] = [profile.kindOf(label), !whole.samples[label]];
      if (kind === "thread" || (isPart && !total[label])) return;
      const { self, samples } = isPart ? part : whole;
      const figures = { self: self[label], samples: samples[label], total: total[label], isPart };
      rows.push({ label, name, kind, binary: profile.binaryOf(label), ...figures });
    });
    // The table keeps this order among rows that are equal in the column that it sorts by.
    return rows.sort((a, b) => b.total - a.total);
  }

  /** The period of the stacks that pass through any of the marked labels. */
  periodThrough(marked) {
    return this.tree.entriesTo(marked).reduce((sum, node) => sum + this.total[node], 0);
  }
}

const addTo = (map, key, amount) => map.set(key, (map.get(key) ?? 0) + amount);

/**
 * One function with all its copies: its `lines`, and maps from labels to periods of its `callers`, its `callees`
 * and the `hosts` that it is inlined into. A line's `own` cost takes in what is inlined there, and `calls` is the rest.
 * `stacks` must show inlined frames. A recursive sample counts once for each line or neighbour that it passes through.
 */
function functionCosts(stacks, weights, label) {
  const { profile, steps } = stacks;
  const isChosen = profile.sameFunction(label);
  const labelOf = (step) => stacks.frameLabel[stacks.frameOf(step)];
  // For each step: the innermost step of the function at or above it, and the step that follows that one.
  const [nearest, below, isSamePlace] = [0, 1, 2].map(() => new Uint32Array(steps.key.length));
  for (let step = 1; step < nearest.length; step++) {
    const parent = steps.parent[step];
    if (isChosen[labelOf(step)]) [nearest[step], isSamePlace[step]] = [step, 1];
    else if ((nearest[step] = nearest[parent])) {
      below[step] = below[parent] || step;
      isSamePlace[step] = isSamePlace[parent] && !stacks.beginsPlace(step);
    }
  }
  const periods = new Map();
  for (let site = 1; site < profile.siteCount; site++) {
    const leaf = stacks.stepOf[profile.siteNode[site]];
    if (weights.samplesOfSite[site] && nearest[leaf]) addTo(periods, leaf, weights.ofSite[site]);
  }
  const costs = { own: 0, total: 0, lines: new Map(), callers: new Map(), callees: new Map(), hosts: new Map() };
  const creditedTo = new Map();
  for (const [leaf, period] of periods) {
    const isFirst = (key) => creditedTo.get(key) !== leaf && creditedTo.set(key, leaf);
    costs.total += period;
    if (isSamePlace[leaf]) costs.own += period;
    let [step, callee] = [nearest[leaf], below[leaf]];
    let host = stacks.frameOf(step);
    while (profile.frameHost[host]) host = profile.frameHost[host] - 1;
    if (host !== stacks.frameOf(step)) addTo(costs.hosts, stacks.frameLabel[host], period);
    for (let isOwn = isSamePlace[leaf]; step; isOwn = false) {
      const [frame, parent] = [stacks.frameOf(step), steps.parent[step]];
      const [file, number] = profile.frameLine[frame] ? [profile.frameFile[frame], profile.frameLine[frame]] : [0, 0];
      const key = `${file}:${number}`;
      if (!costs.lines.has(key)) costs.lines.set(key, { file, number, own: 0, calls: 0, callees: new Map() });
      const line = costs.lines.get(key);
      if (isFirst(key)) line[isOwn ? "own" : "calls"] += period;
      if (callee && isFirst(`${key}>${labelOf(callee)}`)) addTo(line.callees, labelOf(callee), period);
      if (callee && isFirst(`>${labelOf(callee)}`)) addTo(costs.callees, labelOf(callee), period);
      if (parent && isFirst(`<${labelOf(parent)}`)) addTo(costs.callers, labelOf(parent), period);
      [step, callee] = [nearest[parent], below[parent] || step];
    }
  }
  return costs;
}
