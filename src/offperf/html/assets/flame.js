// The flame graph. Its canvas is only as tall as what shows, and is redrawn as the graph scrolls.

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 0.6;
const ROWS_AHEAD = 100;
const TRUNK_SHARE = 0.75;
const READABLE_WIDTH = 24;
const FLAME_HELP = "Click a box to zoom in, and right-click it for more. Escape zooms out.";

class Flame {
  /** `page` is told of each choice, and answers by calling `zoomAlong`. */
  constructor(profile, page) {
    Object.assign(this, { profile, page, style: new BoxStyle(profile), rows: [], cursor: null });
    this.scroller = find("#flame");
    this.canvas = find("#flame canvas");
    this.scroller.onscroll = () => (this.addRows(), this.draw());
    this.scroller.onkeydown = (event) => this.press(event);
    this.scroller.onfocus = () => this.scroller.matches(":focus-visible") && this.moveTo(this.cursor ?? this.zoomed);
    this.scroller.onblur = () => this.point(null);
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => this.point(null);
    this.canvas.onclick = (event) => this.choose(this.boxAt(event));
    this.canvas.oncontextmenu = (event) =>
      this.offer(this.boxAt(event), event.clientX, event.clientY) && event.preventDefault();
  }

  /** `side` gives the widths. */
  show(root, event, side) {
    Object.assign(this, { root, event, side, zoomed: null, cursor: null });
    this.style.showLegend(root.sides[0]);
  }

  /** `zooms` gets the box that each step of the zoom has led to, as far as the graph still has them. */
  zoomAlong(paths) {
    this.zooms = [this.root];
    for (const path of paths) {
      const box = this.zooms.at(-1).follow(path, this.side);
      const isWhole = box.depth === this.zooms.at(-1).depth + path.length;
      if (box !== this.zooms.at(-1)) this.zooms.push(box);
      if (!isWhole) break;
    }
    if (this.zooms.at(-1) !== this.zoomed) this.zoom(this.zooms.at(-1));
  }

  /** The steps of a zoom that ends at the box. */
  pathsTo(box) {
    const boxes = [...this.zooms.filter((zoomed) => zoomed !== box && box.isWithin(zoomed)), box];
    return boxes.slice(1).map((inner, index) => inner.pathFrom(boxes[index]));
  }

  /** Each argument marks labels, or is null. */
  highlight(matches, chosen) {
    Object.assign(this, { matches, chosen });
    this.draw();
  }

  /** The largest box with a marked label, and the least change of zoom that makes it wide enough to see. */
  wayTo(marked) {
    for (let box = this.zoomed; box; box = box.parent)
      if (marked[box.label]) return { box, zoom: this.pathsTo(this.zoomed) };
    for (const from of this.zooms.toReversed()) {
      const box = from.leadTo(marked, this.side);
      if (!box) continue;
      const widthUnder = (outer) => (this.scroller.clientWidth * box.period[this.side]) / outer.period[this.side];
      let outer = box;
      while (outer !== from && widthUnder(outer.parent) >= READABLE_WIDTH) outer = outer.parent;
      return { box, zoom: this.pathsTo(widthUnder(from) >= READABLE_WIDTH / 6 ? from : outer) };
    }
    return null;
  }

  scrollTo(box) {
    this.addRows(box.depth);
    const { scrollTop, clientHeight } = this.scroller;
    const top = box.depth * ROW_HEIGHT;
    if (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight)
      this.scroller.scrollTop = top - clientHeight / 2;
    this.point(box);
  }

  choose(box) {
    if (!box) return;
    this.page.chooseBox(box, this.pathsTo(box));
    if (box.isWithin(this.root)) this.point(box);
  }

  offer(box, x, y) {
    const isFunction = Boolean(box) && this.profile.kindOf(box.label) !== "thread";
    if (isFunction) this.page.menu.open(box.label, x, y);
    return isFunction;
  }

  zoom(box) {
    this.zoomed = box;
    find("#unzoom").disabled = box === this.root;
    this.layOut();
    this.point(null);
    // A long trunk would push the part that branches out of sight.
    const isTrunk = (row) => row.some(({ width }) => width > TRUNK_SHARE * this.rows[0][0].width);
    const fork = box === this.root ? this.rows.findLastIndex(isTrunk) : box.depth;
    const below = fork * ROW_HEIGHT - this.scroller.scrollTop;
    if (below < 0 || below > this.scroller.clientHeight / 2) this.scroller.scrollTop = (fork - 3) * ROW_HEIGHT;
  }

  /** `rows[depth]` lists what shows at a depth, from the left; `slivers[depth]` the spans of boxes too narrow to. */
  layOut() {
    const fullWidth = this.scroller.clientWidth;
    this.scale = fullWidth / (this.zoomed.period[this.side] || 1);
    [this.rows, this.slivers] = [[], []];
    for (let box = this.zoomed; box; box = box.parent) this.rows[box.depth] = [{ box, x: 0, width: fullWidth }];
    this.canvas.style.height = "0";
    this.addRows();
    if (this.scroller.clientWidth < fullWidth) return this.layOut(); // A scroll bar has appeared.
    this.draw();
  }

  /** Deep stacks are laid out only somewhat ahead of where the user has scrolled to. */
  addRows(depth = this.zoomed.depth) {
    const wanted = Math.max(this.scroller.scrollTop / ROW_HEIGHT, depth) + ROWS_AHEAD;
    while (this.rows.length < wanted) {
      const [next, slivers] = [[], []];
      for (let { box: parent, x } of this.rows.at(-1)) {
        for (const box of parent.children) {
          const width = box.period[this.side] * this.scale;
          if (width >= NARROWEST_BOX) next.push({ box, x, width });
          else if (slivers.at(-1)?.right === x) slivers.at(-1).right += width;
          else slivers.push({ left: x, right: x + width });
          x += width;
        }
      }
      if (!next.length && !slivers.length) break;
      this.slivers[this.rows.length] = slivers;
      this.rows.push(next);
    }
    // It only grows while zoomed, so that the page does not jump under the pointer.
    const kept = this.zoomed === this.root ? 0 : this.scroller.clientHeight;
    this.canvas.parentElement.style.height = `${Math.max(this.rows.length * ROW_HEIGHT, kept)}px`;
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    this.canvas.style.height = `${clientHeight}px`;
    const context = freshContext(this.canvas, clientWidth, clientHeight);
    context.font = `11px ${themeValue("--mono")}`;
    context.textBaseline = "middle";
    const pen = {
      ink: themeValue("--box-ink"),
      accent: themeValue("--accent"),
      letter: context.measureText("m").width,
    };
    const last = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
    for (let depth = Math.max(Math.floor(scrollTop / ROW_HEIGHT), 0); depth < last; depth++) {
      const y = depth * ROW_HEIGHT - scrollTop;
      // Left blank, they would look like time in their caller.
      Object.assign(context, { globalAlpha: 0.6, fillStyle: this.style.colors.level[0] });
      for (const { left, right } of this.slivers[depth] ?? []) context.fillRect(left, y, right - left, ROW_HEIGHT - 1);
      for (const placed of this.rows[depth]) this.drawBox(context, pen, placed, y);
    }
  }

  drawBox(context, pen, { box, x, width }, y) {
    const matched = this.matches?.[box.label];
    const faded = box.depth < this.zoomed.depth || (this.matches && !matched);
    context.globalAlpha = faded ? 0.45 : 1;
    context.fillStyle = matched && !this.profile.comparison ? this.style.colors.match[0] : this.style.color(box);
    context.beginPath();
    context.roundRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, width > 6 ? 2 : 0);
    context.fill();
    context.globalAlpha = faded ? 0.7 : 1;
    this.drawStates(context, box, x, y + ROW_HEIGHT - 1, width - 1);
    if (box === this.cursor || this.chosen?.[box.label]) {
      context.strokeStyle = box === this.cursor ? pen.ink : pen.accent;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0.5), ROW_HEIGHT - 2);
    }
    const room = Math.floor((width - 8) / pen.letter);
    if (room < 3) return;
    const { names, shortLabel } = this.profile;
    if (box.fitted?.room !== room)
      box.fitted = { room, text: fittedName(names[box.label], names[shortLabel[box.label]], room) };
    context.fillStyle = pen.ink;
    context.fillText(box.fitted.text, x + 4, y + ROW_HEIGHT / 2);
  }

  /** A box has the colour of its main state, and along its foot the shares of all, if it has several. */
  drawStates(context, box, x, bottom, width) {
    if (!box.states || Math.max(...box.states) > 0.99 * box.period[0]) return;
    box.states.forEach((period, state) => {
      context.fillStyle = this.style.stateMarks[state];
      context.fillRect(x, bottom - 3, (width * period) / box.period[0], 3);
      x += (width * period) / box.period[0];
    });
  }

  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.box;
  }

  point(box) {
    find("#tooltip").hidden = true;
    if (box && box === this.cursor) return;
    this.cursor = box;
    const shown = box ?? (this.zoomed === this.root ? null : this.zoomed);
    find("#status").replaceChildren(...(shown ? this.statusOf(shown) : [element("span.figures", FLAME_HELP)]));
    this.draw();
  }

  statusOf(box) {
    const figures = this.style.figures(box, this.event).map((pair) => pair.join(" "));
    return [
      nameElement(this.profile.names[box.label]),
      element("span.figures", ` (${this.style.place(box)}) · ${figures.join(" · ")}`),
    ];
  }

  hover(event) {
    const box = this.boxAt(event);
    this.point(box);
    if (!box || !find("#menu").hidden) return;
    const tooltip = find("#tooltip");
    tooltip.replaceChildren(
      element("code", this.profile.names[box.label]),
      element("p.muted", this.style.place(box)),
      element("dl", ...definitions(this.style.figures(box, this.event)).flat()),
    );
    tooltip.hidden = false;
    placeNear(tooltip, event.clientX + 14, event.clientY + 18);
  }

  press(event) {
    const box = this.cursor ?? this.zoomed;
    const row = this.rows[box.depth] ?? [];
    const index = row.findIndex((placed) => placed.box === box);
    const children = (this.rows[box.depth + 1] ?? []).filter((placed) => placed.box.parent === box);
    const moves = {
      ArrowUp: box.parent,
      ArrowDown: children.sort((a, b) => b.width - a.width)[0]?.box,
      ArrowLeft: row[index - 1]?.box,
      ArrowRight: row[index + 1]?.box,
    };
    if (event.key === "Enter") this.choose(box);
    else if (event.key === "m" || event.key === "ContextMenu") this.offer(box, ...this.cornerOf(row[index]));
    else if (event.key in moves) this.moveTo(moves[event.key] ?? box);
    else return;
    event.preventDefault();
  }

  cornerOf(placed) {
    const { left, top } = this.scroller.getBoundingClientRect();
    return placed
      ? [left + placed.x, top + (placed.box.depth + 1) * ROW_HEIGHT - this.scroller.scrollTop]
      : [left, top];
  }

  moveTo(box) {
    const top = box.depth * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + ROW_HEIGHT - clientHeight), top);
    this.point(box);
  }
}
