// The sortable table: of functions, or in a comparison of changes.

const ROWS_PER_STEP = 100;
const NOTHING_SELECTED = "No samples are in this selection.";

/**
 * A column has a `title`, a `width`, a `key` to sort rows by and a `cell` to show one.
 * One that `isText` sorts upwards, and one that `needs` "some-room" or "much-room" is left out where there is less.
 */
class SortedTable {
  constructor(page) {
    Object.assign(this, { page, sortColumn: 0, flipped: false, limit: ROWS_PER_STEP, keeps: () => true });
    find("#functions .more").onclick = () => ((this.limit *= 3), this.draw());
  }

  show(columns, rows) {
    if (columns.length !== this.columns?.length) Object.assign(this, { sortColumn: 0, flipped: false });
    Object.assign(this, { columns, rows });
    this.sort();
  }

  /** `keeps` is asked of each row's name. */
  filter(keeps) {
    this.keeps = keeps;
    this.draw();
  }

  mark(label) {
    this.chosenLabel = label;
    for (const [row, line] of this.lines) line.classList.toggle("chosen", label !== null && row.label === label);
  }

  choose(label, byPointer) {
    this.page.chooseFunction(label);
    const isCodeBelow = find("#code").offsetTop > find("#functions").offsetTop;
    if (byPointer && isCodeBelow) find("#code").scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  /** Only the table scrolls, and not the window. */
  scrollToChosen() {
    const [scroller, line] = [find("#functions .scroll"), find("#functions .chosen")];
    if (!line) return;
    const [top, height] = [line.offsetTop, line.offsetHeight];
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + height - scroller.clientHeight), top - 2 * height);
  }

  sort() {
    const { key, isText } = this.columns[this.sortColumn];
    this.ascending = Boolean(isText) !== this.flipped;
    const sign = this.ascending ? 1 : -1;
    this.rows.sort((a, b) => (key(a) < key(b) ? -sign : key(a) > key(b) ? sign : 0));
    this.draw();
  }

  draw() {
    const kept = this.rows.filter((row) => this.keeps(row.name));
    this.lines = kept.slice(0, this.limit).map((row) => {
      const line = element("tr", ...this.columns.map((column) => column.cell(row)));
      this.columns.forEach((column, index) => column.needs && line.cells[index].classList.add(column.needs));
      if (row.label === null) return [row, line];
      line.onclick = ({ detail }) => getSelection().isCollapsed && this.choose(row.label, detail > 0);
      line.oncontextmenu = (event) => (
        event.preventDefault(),
        this.page.menu.open(row.label, event.clientX, event.clientY)
      );
      return [row, line];
    });
    const lines = this.lines.map(([, line]) => line);
    makeRowsNavigable(lines);
    const head = element("tr", ...this.columns.map((column, index) => this.heading(column, index)));
    find("#functions table").replaceChildren(element("thead", head), element("tbody", ...lines));
    find("#functions .more").hidden = kept.length <= this.limit;
    const why = this.rows.length ? "No function matches the search." : NOTHING_SELECTED;
    Object.assign(find("#functions .empty"), { hidden: kept.length > 0, textContent: why });
    const all = count(this.rows.length);
    find("#functions .hint").textContent = kept.length < this.rows.length ? `${count(kept.length)} of ${all}` : all;
    this.mark(this.chosenLabel);
  }

  heading({ title, width, isText, needs, help }, index) {
    const sorter = Object.assign(element("button", title), { title: help ?? "" });
    const cell = element(`th.${isText ? "" : "number"}.${needs ?? ""}`, sorter);
    cell.style.width = width ?? "";
    if (index === this.sortColumn) cell.setAttribute("aria-sort", this.ascending ? "ascending" : "descending");
    sorter.onclick = () => {
      this.flipped = index === this.sortColumn && !this.flipped;
      this.sortColumn = index;
      this.sort();
      document.querySelectorAll("#functions th button")[index].focus();
    };
    return cell;
  }
}

function nameCell({ name, kind }) {
  const tags = kind === "inlined" || kind === "kernel" ? [element(`span.tag.${kind}`, kind)] : [];
  return element("td", element("div.named", ...tags, nameElement(name)));
}

const SAMPLES_COLUMN = {
  title: "Samples",
  needs: "some-room",
  width: "76px",
  help: "Taken in the function itself",
  key: (row) => row.samples,
  cell: (row) => element("td.number.muted", count(row.samples)),
};

/** The stretches of a derived event differ in length, so their number says little. */
const TIME_COLUMN = {
  title: "Time",
  width: "88px",
  help: "With all that it calls",
  key: (row) => row.total,
  cell: (row) => element("td.number.muted", duration(row.total)),
};

const NAME_COLUMNS = [
  { title: "Function", isText: true, key: (row) => row.name, cell: nameCell },
  {
    title: "Binary",
    needs: "some-room",
    width: "22%",
    isText: true,
    key: (row) => row.binary,
    cell: (row) => Object.assign(element("td.muted", row.binary), { title: row.binary }),
  },
];

function functionColumns(rows, whole, event) {
  const largestSelf = rows.reduce((most, row) => Math.max(most, row.self), 0);
  const selfCell = ({ isPart, self }) =>
    isPart && self
      ? element("td.number.muted", `(${percent(self, whole)})`)
      : shareCell(percent(self, whole), self / largestSelf);
  return [
    {
      title: "Self",
      width: "84px",
      help: "In the function itself. A figure in brackets is part of the Self of the functions that it is inlined into.",
      key: (row) => row.self,
      cell: selfCell,
    },
    {
      title: "Total",
      width: "84px",
      help: "With all that it calls: Children in offperf report",
      key: (row) => row.total,
      cell: (row) => shareCell(percent(row.total, whole), row.total / whole),
    },
    event.isDerived ? TIME_COLUMN : SAMPLES_COLUMN,
    ...NAME_COLUMNS,
  ];
}
