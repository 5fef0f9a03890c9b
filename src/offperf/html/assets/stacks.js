// The stack transforms. They follow query/frames.py and query/stacks.py rule for rule, to agree with `report`.

const PATTERN_OPTIONS = {
  focus: "Keep only the samples with a matching frame",
  without: "Drop the samples with a matching frame",
  "hide-frames": "Remove the matching frames, so that their cost goes to their callers",
  "only-frames": "Remove all the other frames",
  "root-at": "Start each stack at its outermost match",
};
const SWITCH_OPTIONS = {
  "my-code": "Hide the kernel, runtimes, standard libraries and packages, so that their cost lands on your own calls",
  "fold-recursion": "Collapse repeats of a function",
  "short-names": "Drop template and generic arguments and parameter lists",
};

/** A transform is a pair of an option and its pattern, which is empty for a switch. */
const patternsOf = (transforms, option) => transforms.filter(([own]) => own === option).map(([, pattern]) => pattern);
const isOn = (transforms, option) => transforms.some(([own]) => own === option);

/**
 * The profile's stacks under some transforms, as a tree of steps. A step is a frame that is shown, and knows whether it
 * is the outermost one shown at its place. `inline` is true, false, or null for only in DWARF-unwound stacks.
 */
class Stacks {
  constructor(profile, transforms, inline) {
    Object.assign(this, { profile, transforms, inline: inline ?? (isOn(transforms, "my-code") || null) });
    this.frameLabel = isOn(transforms, "short-names")
      ? Uint32Array.from(profile.frameLabel, (label) => profile.shortLabel[label])
      : profile.frameLabel;
    this.matching = (option) => profile.framesMatching(patternsOf(transforms, option));
    this.keepSamples();
    this.expand();
    if (profile.given.maxStack !== null) this.limitDepth(Math.max(profile.given.maxStack, 1));
  }

  frameOf(step) {
    return this.steps.key[step] >> 1;
  }

  beginsPlace(step) {
    return this.steps.key[step] & 1;
  }

  /** `isKept` says for each node whether `focus` and `without` keep the samples that have it as their stack. */
  keepSamples() {
    const { place, caller, frameHost } = this.profile;
    this.isKept = new Uint8Array(place.length).fill(1);
    const require = (patterns, wanted) => {
      const [atPlace, onStack] = [this.profile.framesMatching(patterns), new Uint8Array(place.length + 1)];
      frameHost.forEach((host, frame) => host && (atPlace[frame] |= atPlace[host - 1]));
      for (let node = 0; node < place.length; node++) {
        onStack[node + 1] = onStack[caller[node]] | atPlace[place[node]];
        if (onStack[node + 1] !== wanted) this.isKept[node] = 0;
      }
    };
    if (isOn(this.transforms, "without")) require(patternsOf(this.transforms, "without"), 0);
    for (const pattern of patternsOf(this.transforms, "focus")) require([pattern], 1);
  }

  /** Gives a function from a place to the frames that show there, outermost first, and those a stack may start at. */
  placeReader() {
    const { profile, transforms } = this;
    const [hidden, roots] = [this.matching("hide-frames"), this.matching("root-at")];
    const wanted = isOn(transforms, "only-frames") ? this.matching("only-frames") : null;
    const onlyMine = isOn(transforms, "my-code");
    const isLeft = (frame) => !hidden[frame] && (!wanted || wanted[frame]) && (!onlyMine || profile.frameIsMine[frame]);
    const known = new Array(profile.frameHost.length);
    const read = (place) => {
      const all = [];
      for (let frame = place; frame >= 0; frame = profile.frameHost[frame] - 1) all.unshift(frame);
      const left = all.filter(isLeft);
      if (this.inline ?? profile.frameIsUnwound[place])
        return { frames: left, root: left.find((frame) => roots[frame]) };
      const frames = hidden[all[0]] ? [] : left.slice(0, 1);
      return { frames, root: all.some((frame) => roots[frame]) ? frames[0] : undefined };
    };
    return (place) => (known[place] ??= read(place));
  }

  /** `stepOf` is each node's innermost step, or 0 if no frame is left; `symbolOf` the frame that gets its Self. */
  expand() {
    const { place, caller } = this.profile;
    const [steps, shownAt] = [(this.steps = new TreeBuilder(place.length)), this.placeReader()];
    const repeatKey = isOn(this.transforms, "fold-recursion") ? this.repeatKeys() : null;
    const isRooted = new Uint8Array(place.length);
    [this.stepOf, this.symbolOf] = [new Uint32Array(place.length), new Int32Array(place.length)];
    for (let node = 0; node < place.length; node++) {
      const outer = caller[node] - 1;
      const { frames, root } = shownAt(place[node]);
      let step = outer < 0 ? 0 : this.stepOf[outer];
      isRooted[node] = outer >= 0 && isRooted[outer];
      for (const frame of frames) {
        if (frame === root && !isRooted[node]) [isRooted[node], step] = [1, 0];
        for (let earlier = repeatKey?.[frame] ? step : 0; earlier; earlier = steps.parent[earlier]) {
          if (repeatKey[this.frameOf(earlier)] === repeatKey[frame]) [step, earlier] = [steps.parent[earlier], 0];
        }
        step = steps.child(step, 2 * frame + (frame === frames[0]));
      }
      this.stepOf[node] = step;
      this.symbolOf[node] = frames[0] ?? (outer < 0 ? -1 : this.symbolOf[outer]);
    }
  }

  /** Equal for the frames of one name in one binary, and 0 for code without a symbol. */
  repeatKeys() {
    const { profile } = this;
    const keys = new Map();
    return Uint32Array.from(this.frameLabel, (label, frame) => {
      const key = `${profile.frameBinary[frame]} ${profile.names[label]}`;
      if (!keys.has(key)) keys.set(key, keys.size + 1);
      return profile.isSymbol(label) ? keys.get(key) : 0;
    });
  }

  /** Recorded and unwound frames count apart, and inlined ones not at all. */
  limitDepth(limit) {
    const { profile } = this;
    const [cut, known] = [new TreeBuilder(this.steps.key.length), new Map()];
    this.stepOf = this.stepOf.map((leaf) => {
      if (known.has(leaf)) return known.get(leaf);
      const [kept, used] = [[], [0, 0]];
      for (let step = leaf; step; step = this.steps.parent[step]) {
        const frame = this.frameOf(step);
        if (used[profile.frameIsUnwound[frame]] < limit) kept.push(this.steps.key[step]);
        used[profile.frameIsUnwound[frame]] += profile.kindOf(profile.frameLabel[frame]) !== "inlined";
      }
      return known
        .set(
          leaf,
          kept.reduceRight((step, key) => cut.child(step, key), 0),
        )
        .get(leaf);
    });
    this.steps = cut;
  }

  /** The frames of a node's stack, innermost first. */
  framesOf(node) {
    const frames = [];
    for (let step = this.stepOf[node]; step; step = this.steps.parent[step]) frames.push(this.frameOf(step));
    return frames;
  }
}

/** The tree of labels that the flame graph draws, under the names of threads. Node 0 is everything. */
class CallTree {
  constructor(stacks) {
    const { profile, steps } = stacks;
    Object.assign(this, { profile, stacks });
    const tree = new TreeBuilder(steps.key.length);
    const [latestRoot, latest] = [new Int32Array(steps.key.length).fill(-1), new Uint32Array(steps.key.length)];
    this.nodeOfSite = new Uint32Array(profile.siteCount);
    for (let site = 1; site < profile.siteCount; site++) {
      if (!stacks.isKept[profile.siteNode[site]]) continue;
      const root = profile.threadLabel ? tree.child(0, profile.siteThread[site]) : 0;
      const path = [];
      let step = stacks.stepOf[profile.siteNode[site]];
      for (; step && latestRoot[step] !== root; step = steps.parent[step]) path.push(step);
      let node = step ? latest[step] : path.length ? root : tree.child(root, profile.noFrameLeft);
      while ((step = path.pop())) {
        latest[step] = node = tree.child(node, stacks.frameLabel[stacks.frameOf(step)]);
        latestRoot[step] = root;
      }
      this.nodeOfSite[site] = node;
    }
    [this.parent, this.label, this.size] = [tree.parent, tree.key, tree.key.length];
    this.label[0] = profile.everything;
    this.linkChildren();
    this.outermost = this.findOutermost();
  }

  linkChildren() {
    [this.firstChild, this.nextSibling] = [new Uint32Array(this.size), new Uint32Array(this.size)];
    for (let node = this.size - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parent[node]];
      this.firstChild[this.parent[node]] = node;
    }
  }

  /** A recursive function counts once in a stack: at the node with no caller of the same label. */
  findOutermost() {
    const { label, parent, firstChild, nextSibling } = this;
    const [open, outermost] = [new Uint32Array(this.profile.names.length), new Uint8Array(this.size)];
    for (let node = firstChild[0]; node;) {
      outermost[node] = open[label[node]]++ === 0;
      if (firstChild[node]) {
        node = firstChild[node];
        continue;
      }
      for (; node && !nextSibling[node]; node = parent[node]) open[label[node]]--;
      if (node) open[label[node]]--;
      node = nextSibling[node];
    }
    return outermost;
  }

  /** For each node, whether it or a caller has a marked label. */
  under(marked) {
    const covered = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++) covered[node] = covered[this.parent[node]] | marked[this.label[node]];
    return covered;
  }

  /** The nodes with a marked label and no such caller. */
  entriesTo(marked) {
    const [covered, nodes] = [this.under(marked), []];
    for (let node = 1; node < this.size; node++) if (covered[node] && !covered[this.parent[node]]) nodes.push(node);
    return nodes;
  }
}
