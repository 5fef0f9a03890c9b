// The flame graph. Its canvas is only as tall as what shows, and is redrawn as the graph scrolls.

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 0.6;
const ROWS_AHEAD = 100;
const TRUNK_SHARE = 0.75;
const FLAME_HELP = "Click a box to zoom. With the keyboard: arrows move, Enter zooms in, Escape zooms out.";

class Flame {
  constructor(profile, onChoose) {
    Object.assign(this, { profile, onChoose, style: new BoxStyle(profile), rows: [], cursor: null });
    this.scroller = find("#flame");
    this.canvas = find("#flame canvas");
    this.scroller.onscroll = () => (this.addRows(), this.draw());
    this.scroller.onkeydown = (event) => this.press(event);
    this.scroller.onfocus = () => this.scroller.matches(":focus-visible") && this.moveTo(this.cursor ?? this.zoomed);
    this.scroller.onblur = () => this.point(null);
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => this.point(null);
    this.canvas.onclick = (event) => this.choose(this.boxAt(event));
    find("#unzoom").onclick = () => this.zoom(this.root);
  }

  /** Stays zoomed into the same calls, unless the direction changes. `side` gives the widths. */
  show(sides, { event, inverted, side }) {
    const path = inverted === this.inverted ? this.zoomed.path : [];
    Object.assign(this, { event, inverted, side });
    this.root = inverted ? CalleeBox.root(this.profile, sides) : new CallerBox(this.profile, sides);
    this.zoom(this.root.follow(path, side));
  }

  /** `matches` marks labels, or is null when there is no search. */
  highlight(matches, chosenLabel) {
    Object.assign(this, { matches, chosenLabel });
    this.draw();
  }

  choose(box) {
    if (!box) return;
    this.zoom(box);
    this.onChoose(box.label);
    this.point(box);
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
  addRows() {
    const wanted = Math.max(this.scroller.scrollTop / ROW_HEIGHT, this.zoomed.depth) + ROWS_AHEAD;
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
    const pen = { ink: themeValue("--box-ink"), accent: themeValue("--accent"), letter: context.measureText("m").width };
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
    if (box === this.cursor || box.label === this.chosenLabel) {
      context.strokeStyle = box === this.cursor ? pen.ink : pen.accent;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0.5), ROW_HEIGHT - 2);
    }
    const room = Math.floor((width - 8) / pen.letter);
    if (room < 3) return;
    const name = this.profile.names[box.label];
    context.fillStyle = pen.ink;
    context.fillText(name.length <= room ? name : `${name.slice(0, room - 1)}…`, x + 4, y + ROW_HEIGHT / 2);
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
    const figures = shown && this.style.figures(shown, this.root, this.event).map((pair) => pair.join(" "));
    find("#status").textContent = shown
      ? [...figures, `${this.profile.names[shown.label]} (${this.style.place(shown)})`].join(" · ")
      : FLAME_HELP;
    this.draw();
  }

  hover(event) {
    const box = this.boxAt(event);
    this.point(box);
    if (!box) return;
    const tooltip = find("#tooltip");
    tooltip.replaceChildren(
      element("code", this.profile.names[box.label]),
      element("p.muted", this.style.place(box)),
      element("dl", ...definitions(this.style.figures(box, this.root, this.event)).flat()),
    );
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const below = event.clientY + 18;
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - width - 20), 4)}px`;
    tooltip.style.top = `${below + height < innerHeight ? below : event.clientY - height - 10}px`;
  }

  press(event) {
    const box = this.cursor ?? this.zoomed;
    const row = this.rows[box.depth];
    const index = row.findIndex((placed) => placed.box === box);
    const children = (this.rows[box.depth + 1] ?? []).filter((placed) => placed.box.parent === box);
    const moves = {
      ArrowUp: box.parent,
      ArrowDown: children.sort((a, b) => b.width - a.width)[0]?.box,
      ArrowLeft: row[index - 1]?.box,
      ArrowRight: row[index + 1]?.box,
    };
    if (event.key === "Enter") this.choose(box);
    else if (event.key === "Escape") this.choose(this.root);
    else if (event.key in moves) this.moveTo(moves[event.key] ?? box);
    else return;
    event.preventDefault();
  }

  moveTo(box) {
    const top = box.depth * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + ROW_HEIGHT - clientHeight), top);
    this.point(box);
  }
}
