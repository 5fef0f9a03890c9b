// The boxes of a flame graph. Each works out its children when they are first drawn.

const sumAt = (column, nodes) => nodes.reduce((sum, node) => sum + column[node], 0);

/** `period`, `samples` and `own` have an entry for each side. A box stands for some nodes of the call tree. */
class Box {
  constructor(sides, parent, label, nodes, isTotal) {
    Object.assign(this, { sides, tree: sides[0].tree, parent, label, nodes, isTotal });
    this.depth = parent ? parent.depth + 1 : 0;
    this.period = sides.map((weights) => sumAt(isTotal ? weights.total : weights.own, nodes));
    this.samples = sides.map((weights) => sumAt(isTotal ? weights.totalSamples : weights.ownSamples, nodes));
  }

  /** `label` is the function whose callers or callees are wanted. */
  static root(sides, direction, label) {
    const { tree, profile } = sides[0];
    if (direction === "down") return new CallingBox(sides, null, profile.everything, [0]);
    if (direction === "up") {
      const leaves = tree.label
        .map((_, node) => node)
        .filter((node) => sides.some((weights) => weights.ownSamples[node]));
      return new CalledBox(sides, null, profile.everything, leaves, leaves, false);
    }
    const nodes = tree.entriesTo(profile.sameFunction(label));
    if (direction === "callees") return new CallingBox(sides, null, label, nodes);
    return new CalledBox(
      sides,
      null,
      label,
      nodes,
      nodes.map((node) => tree.parent[node]),
      true,
    );
  }

  /** The period in each thread state, for a derived event. */
  get states() {
    const [weights] = this.sides;
    return (this.knownStates ??= (this.isTotal ? weights.states : weights.ownStates)?.map((column) =>
      sumAt(column, this.nodes),
    ));
  }

  get children() {
    // Labels are numbered in the order of their names.
    return (this.knownChildren ??= this.findChildren().sort((a, b) => a.label - b.label));
  }

  pathFrom(ancestor) {
    const labels = [];
    for (let box = this; box !== ancestor; box = box.parent) labels.push(box.label);
    return labels.reverse();
  }

  isWithin(ancestor) {
    let box = this;
    while (box.depth > ancestor.depth) box = box.parent;
    return box === ancestor;
  }

  /** The box at the end of the path, or as near to it as there is one with a width. */
  follow(path, side) {
    let box = this;
    for (const label of path) {
      const child = box.children.find((child) => child.label === label && child.period[side]);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /** A box with a marked label, found by always stepping to the child that leads to most of them; null if none. */
  leadTo(marked, side) {
    const leadsTo = this.periodLeadingTo(marked, this.sides[side]);
    let box = this;
    while (box && !marked[box.label]) {
      const ranked = box.children.map((child) => [marked[child.label] ? child.period[side] : leadsTo(child), child]);
      box = ranked.reduce((best, next) => (next[0] > best[0] ? next : best), [0, null])[1];
    }
    return box;
  }
}

/** Its children are what it calls. */
class CallingBox extends Box {
  constructor(sides, parent, label, nodes) {
    super(sides, parent, label, nodes, true);
    this.own = sides.map((weights) => sumAt(weights.own, nodes));
  }

  findChildren() {
    const { tree, sides } = this;
    const groups = new Map();
    for (const parent of this.nodes) {
      for (let node = tree.firstChild[parent]; node; node = tree.nextSibling[node]) {
        if (!sides.some((weights) => weights.total[node])) continue;
        if (!groups.get(tree.label[node])?.push(node)) groups.set(tree.label[node], [node]);
      }
    }
    return Array.from(groups, ([label, nodes]) => new CallingBox(sides, this, label, nodes));
  }

  periodLeadingTo(marked, weights) {
    const { tree } = this;
    const period = new Float64Array(tree.size);
    for (let node = tree.size - 1; node > 0; node--) {
      if (marked[tree.label[node]]) period[node] = weights.total[node];
      period[tree.parent[node]] += period[node];
    }
    return (box) => sumAt(period, box.nodes);
  }
}

/** Its children are its callers. `next[i]` is how far up from `nodes[i]` they have come. */
class CalledBox extends Box {
  constructor(sides, parent, label, nodes, next, isTotal) {
    super(sides, parent, label, nodes, isTotal);
    this.next = next;
  }

  findChildren() {
    const { tree, sides } = this;
    const groups = new Map();
    this.next.forEach((node, index) => {
      if (!node) return;
      let group = groups.get(tree.label[node]);
      if (!group) groups.set(tree.label[node], (group = { nodes: [], next: [] }));
      group.nodes.push(this.nodes[index]);
      group.next.push(tree.parent[node]);
    });
    return Array.from(
      groups,
      ([label, { nodes, next }]) => new CalledBox(sides, this, label, nodes, next, this.isTotal),
    );
  }

  periodLeadingTo(marked, weights) {
    const [covered, period] = [this.tree.under(marked), this.isTotal ? weights.total : weights.own];
    return (box) => box.nodes.reduce((sum, node, index) => sum + covered[box.next[index]] * period[node], 0);
  }
}
