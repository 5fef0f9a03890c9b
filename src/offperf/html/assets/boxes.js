// The boxes of a flame graph. Each works out its children when they are first drawn.

/** `period`, `samples` and `own` have an entry for each side. */
class Box {
  constructor(profile, sides, parent, label) {
    Object.assign(this, { profile, sides, parent, label });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get children() {
    // Labels are numbered in the order of their names.
    return (this.knownChildren ??= this.findChildren().sort((a, b) => a.label - b.label));
  }

  get path() {
    const labels = [];
    for (let box = this; box.parent; box = box.parent) labels.push(box.label);
    return labels.reverse();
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
}

/** One node of the call tree, with its callees as children. */
class CallerBox extends Box {
  constructor(profile, sides, parent = null, node = 0) {
    super(profile, sides, parent, profile.label[node]);
    this.node = node;
    this.period = sides.map((weights) => weights.total[node]);
    this.samples = sides.map((weights) => weights.totalSamples[node]);
    this.own = sides.map((weights) => weights.own[node]);
  }

  findChildren() {
    const { profile, sides } = this;
    const children = [];
    for (let node = profile.firstChild[this.node]; node; node = profile.nextSibling[node]) {
      if (sides.some((weights) => weights.total[node])) children.push(new CallerBox(profile, sides, this, node));
    }
    return children;
  }
}

/** Stacks that end alike, with their callers as children. `next[i]` is how far up from `leaves[i]` they have come. */
class CalleeBox extends Box {
  constructor(profile, sides, parent, label, leaves, next) {
    super(profile, sides, parent, label);
    Object.assign(this, { leaves, next });
    const sum = (column) => leaves.reduce((total, leaf) => total + column[leaf], 0);
    this.period = sides.map((weights) => sum(weights.own));
    this.samples = sides.map((weights) => sum(weights.ownSamples));
  }

  static root(profile, sides) {
    const leaves = [];
    const [first, last] = [sides[0].ownSamples, sides.at(-1).ownSamples];
    for (let node = 1; node < profile.nodeCount; node++) if (first[node] || last[node]) leaves.push(node);
    return new CalleeBox(profile, sides, null, profile.label[0], leaves, leaves);
  }

  findChildren() {
    const { profile, sides } = this;
    const groups = new Map();
    this.next.forEach((node, index) => {
      if (!node) return;
      let group = groups.get(profile.label[node]);
      if (!group) groups.set(profile.label[node], (group = { leaves: [], next: [] }));
      group.leaves.push(this.leaves[index]);
      group.next.push(profile.parent[node]);
    });
    return Array.from(groups, ([label, { leaves, next }]) => new CalleeBox(profile, sides, this, label, leaves, next));
  }
}
