// The data that payload.py packs, and the sums over a selection of it.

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

/**
 * A label is a function or a thread's name. The call tree's node 0 is everything, and a node comes after its parent.
 * A row is a sample or a sum of samples; in a comparison its side is 0 for before and 1 for after.
 */
class Profile {
  constructor(data) {
    Object.assign(this, data);
    this.nodeCount = this.parent.length;
    this.time = Float64Array.from(this.timeStep);
    for (let row = 1; row < this.time.length; row++) this.time[row] += this.time[row - 1];
    this.duration = this.time.at(-1) ?? 0;
    this.linkChildren();
    this.markOutermost();
  }

  linkChildren() {
    this.firstChild = new Uint32Array(this.nodeCount);
    this.nextSibling = new Uint32Array(this.nodeCount);
    for (let node = this.nodeCount - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parent[node]];
      this.firstChild[this.parent[node]] = node;
    }
  }

  /** A recursive function counts once in a stack: at the node with no caller of the same label. */
  markOutermost() {
    const { label, parent, firstChild, nextSibling } = this;
    const open = new Uint32Array(this.names.length);
    this.outermost = new Uint8Array(this.nodeCount);
    for (let node = firstChild[0]; node; ) {
      this.outermost[node] = open[label[node]]++ === 0;
      if (firstChild[node]) {
        node = firstChild[node];
        continue;
      }
      for (; node && !nextSibling[node]; node = parent[node]) open[label[node]]--;
      if (node) open[label[node]]--;
      node = nextSibling[node];
    }
  }

  kindOf(label) {
    return this.kinds[this.kind[label]];
  }

  binaryOf(label) {
    return this.binaries[this.binary[label]];
  }

  /** Each node's own and total period and samples on one side. `selection` has `event`, `range` and `threads`. */
  weigh(selection, side) {
    const [own, ownSamples] = [new Float64Array(this.nodeCount), new Float64Array(this.nodeCount)];
    const instructions = new Float64Array(this.instructionCount + 1);
    const [from, to] = selection.range ?? [0, Infinity];
    for (let row = 0; row < this.node.length; row++) {
      if (this.event[row] !== selection.event || this.side[row] !== side) continue;
      if (this.time[row] < from || this.time[row] > to) continue;
      if (selection.threads && !selection.threads[this.thread[row]]) continue;
      own[this.node[row]] += this.period[row];
      ownSamples[this.node[row]] += this.samples[row];
      instructions[this.instruction[row]] += this.period[row];
    }
    const [total, totalSamples] = [own.slice(), ownSamples.slice()];
    for (let node = this.nodeCount - 1; node > 0; node--) {
      total[this.parent[node]] += total[node];
      totalSamples[this.parent[node]] += totalSamples[node];
    }
    return { own, ownSamples, total, totalSamples, instructions: instructions.subarray(1) };
  }

  /** As in `offperf report`, a function's Self takes in the code that is inlined into it. */
  functionRows(weights) {
    const [self, samples, total] = [0, 1, 2].map(() => new Float64Array(this.names.length));
    for (let node = 1; node < this.nodeCount; node++) {
      if (this.outermost[node]) total[this.label[node]] += weights.total[node];
      if (!weights.ownSamples[node]) continue;
      let host = node;
      while (this.kindOf(this.label[host]) === "inlined") host = this.parent[host];
      for (const holder of host === node ? [node] : [node, host]) {
        self[this.label[holder]] += weights.own[node];
        samples[this.label[holder]] += weights.ownSamples[node];
      }
    }
    const rows = [];
    this.names.forEach((name, label) => {
      const kind = this.kindOf(label);
      if (kind === "thread" || !(total[label] || samples[label])) return;
      const binary = this.binaryOf(label);
      rows.push({ label, name, kind, binary, self: self[label], samples: samples[label], total: total[label] });
    });
    return rows;
  }

  /** The period of the stacks that pass through any of the marked labels. */
  periodThrough(marked, weights) {
    const covered = new Uint8Array(this.nodeCount);
    let period = 0;
    for (let node = 1; node < this.nodeCount; node++) {
      covered[node] = covered[this.parent[node]] || marked[this.label[node]];
      if (covered[node]) period += weights.own[node];
    }
    return period;
  }
}

/** A test for names: they hold the text, or match it as a regular expression, in either case. */
function nameMatcher(query) {
  const text = query.toLowerCase();
  try {
    const pattern = new RegExp(query, "i");
    return (name) => pattern.test(name) || name.toLowerCase().includes(text);
  } catch {
    return (name) => name.toLowerCase().includes(text);
  }
}
