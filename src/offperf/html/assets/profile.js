// The data that payload.py packs, as the page reads it.

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float64: Float64Array };

async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  let offset = 8 + new DataView(buffer).getUint32(0, true);
  const data = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, offset - 8)));
  for (const [name, type, length] of data.columns) {
    offset = Math.ceil(offset / 8) * 8;
    data[name] = new ARRAY_TYPES[type](buffer, offset, length);
    offset += data[name].byteLength;
  }
  return data;
}

/** A tree in which a parent has one child for each key. Node 0 is the root. */
class TreeBuilder {
  constructor(expectedSize) {
    Object.assign(this, {
      parent: [0],
      key: [0],
      slots: new Uint32Array(2 ** Math.ceil(Math.log2(3 * expectedSize + 4))),
    });
  }

  child(parent, key) {
    const slot = this.slotOf(parent, key);
    if (this.slots[slot]) return this.slots[slot];
    const node = (this.slots[slot] = this.parent.push(parent) - 1);
    this.key.push(key);
    if (2 * node > this.slots.length) {
      this.slots = new Uint32Array(4 * this.slots.length);
      for (let old = 1; old <= node; old++) this.slots[this.slotOf(this.parent[old], this.key[old])] = old;
    }
    return node;
  }

  slotOf(parent, key) {
    const { slots } = this;
    const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(key, 0x85ebca6b);
    let slot = (hash ^ (hash >>> 15)) & (slots.length - 1);
    while (slots[slot] && (this.parent[slots[slot]] !== parent || this.key[slots[slot]] !== key))
      slot = (slot + 1) & (slots.length - 1);
    return slot;
  }
}

/**
 * A label is a function or a thread's name. A frame has a label and a line, and counts its `frameHost`, the frame that
 * it is inlined into, from 1. A node has a `place`, which is an innermost frame, and counts its `caller` from 1.
 * A row is a sample or a sum of samples; in a comparison its side is 0 for before and 1 for after.
 */
class Profile {
  constructor(data) {
    Object.assign(this, { threads: [], excerpts: [], code: [], instructionCount: 0, hasStacks: true }, data);
    this.time = Float64Array.from(this.timeStep);
    for (let row = 1; row < this.time.length; row++) this.time[row] += this.time[row - 1];
    this.duration = this.time.at(-1) ?? 0;
    this.stretchStart?.forEach(
      (start, at) => (this.duration = Math.max(this.duration, start + this.stretchLength[at])),
    );
    this.matches = new Map(this.given.matches.map(([pattern, ...ids]) => [pattern, this.marksOf(...ids)]));
    this.findSites();
  }

  /** A site is a node under one thread's name. Rows are summed by site, and transforms say where each site goes. */
  findSites() {
    const [sites, latest] = [new TreeBuilder(this.place.length), new Uint32Array(this.place.length)];
    this.site = new Uint32Array(this.node.length);
    for (let row = 0; row < this.site.length; row++) {
      const node = this.node[row];
      const name = this.threadLabel ? this.threadLabel[this.thread[row]] : 0;
      if (!latest[node] || sites.key[latest[node]] !== name) latest[node] = sites.child(node, name);
      this.site[row] = latest[node];
    }
    [this.siteNode, this.siteThread, this.siteCount] = [sites.parent, sites.key, sites.parent.length];
  }

  kindOf(label) {
    return this.kinds[this.kind[label]];
  }

  binaryOf(label) {
    return this.binaries[this.binary[label]];
  }

  isSymbol(label) {
    return this.hasSymbol[label] === 1;
  }

  /** Marks the labels of all the inlined copies and compiled versions of a function. */
  sameFunction(label) {
    return Uint8Array.from(this.functionOf, (number) => number === this.functionOf[label]);
  }

  marksOf(labels, paths) {
    const marks = { labels: new Uint8Array(this.names.length), paths: new Uint8Array(this.paths.length) };
    for (const label of labels) marks.labels[label] = 1;
    for (const path of paths) marks.paths[path] = 1;
    return marks;
  }

  /** Marks the frames whose function name, binary path or source path holds any of the patterns. */
  framesMatching(patterns) {
    const marked = new Uint8Array(this.frameLabel.length);
    for (const text of patterns) {
      if (!this.matches.has(text)) {
        const pattern = new RegExp(text);
        const labels = this.names.map((name, label) => this.isSymbol(label) && pattern.test(name));
        this.matches.set(text, { labels, paths: this.paths.map((path) => path && pattern.test(path)) });
      }
      const { labels, paths } = this.matches.get(text);
      for (let frame = 0; frame < marked.length; frame++) {
        if (labels[this.frameLabel[frame]] || paths[this.frameBinary[frame]] || paths[this.frameFile[frame]])
          marked[frame] = 1;
      }
    }
    return marked;
  }

  /** How long before its time a row began. Only a derived event's samples last, and a sum of them does not. */
  lengthOf(row) {
    return this.samples[row] === 1 && this.events[this.event[row]].isDerived ? this.period[row] : 0;
  }

  /** The part of a row's period that lies in the time from `from` to `to`; -1 if the row lies outside. */
  periodWithin(row, from, to) {
    const [end, length] = [this.time[row], this.lengthOf(row)];
    if (!length) return end < from || end > to ? -1 : this.period[row];
    const overlap = Math.min(end, to) - Math.max(end - length, from);
    return overlap > 0 ? overlap : -1;
  }
}
