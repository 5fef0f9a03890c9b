// The source and the instructions of one function, with each one's share of the function's selected samples.

const [SOURCE, ASSEMBLY] = [0, 1];
const NEARBY_ROWS = 150;

class CodePanel {
  constructor(profile) {
    Object.assign(this, { profile, wanted: SOURCE, label: null, chosenLine: null });
    this.body = find("#code .scroll");
    this.showPressed = makeSwitch(find("#listing"), ["Source", "Assembly"], SOURCE, (listing) => this.turnTo(listing));
    find("#code").hidden = false;
  }

  show(label, weights) {
    if (label !== this.label) this.chosenLine = null;
    Object.assign(this, { label, periods: weights.instructions });
    this.draw();
  }

  turnTo(listing, line = this.chosenLine) {
    Object.assign(this, { wanted: listing, chosenLine: line });
    this.draw();
  }

  draw() {
    const code = this.profile.code.find((code) => code.label === this.label);
    const name = find("#code-name");
    name.textContent = name.title = this.profile.names[this.label] ?? "Code";
    find("#listing").hidden = !code?.instructions.length;
    if (!code?.instructions.length) return this.body.replaceChildren(element("p.empty", code?.problem ?? this.whyAbsent()));
    const hasSource = code.lines.some((line) => line.text !== null);
    const listing = hasSource ? this.wanted : ASSEMBLY;
    const title = hasSource ? "" : "The source of this function is not in the page";
    Object.assign(find("#listing button"), { disabled: !hasSource, title });
    this.showPressed(listing);
    const periods = this.periods.subarray(code.first, code.first + code.instructions.length);
    const rows = listing === SOURCE ? this.sourceRows(code, periods) : this.assemblyRows(code, periods);
    const showInOther = (line) => {
      this.turnTo(listing === SOURCE ? ASSEMBLY : SOURCE, line);
      this.body.querySelector('[tabindex="0"]')?.focus({ preventScroll: true });
    };
    this.drawRows(rows, periods.reduce((sum, period) => sum + period, 0), hasSource && showInOther);
    if (code.problem) this.body.prepend(element("p.muted", code.problem));
  }

  whyAbsent() {
    const kind = this.label === null ? "thread" : this.profile.kindOf(this.label);
    if (kind === "thread") return "Choose a function to see its code.";
    if (kind === "inlined") return "This function is inlined.\nIts code is shown with the function that it is part of.";
    if (kind === "unresolved") return "This code has no symbol, so its extent is not known.";
    return "The page holds code only for the functions with the most Self.\noffperf annotate shows any function.";
  }

  /** Each row has a `period`, the index of its `line` and `cells`; or it is only a `file` heading. */
  sourceRows({ lines, instructions }, periods) {
    const linePeriods = new Float64Array(lines.length);
    instructions.forEach(([, , line], index) => line >= 0 && (linePeriods[line] += periods[index]));
    const rows = [];
    lines.forEach(({ file, number, text, leadIn }, line) => {
      const before = lines[line - 1]?.file === file ? lines[line - 1].number : null;
      if (before === null) rows.push({ file });
      const texts = [...leadIn, text ?? ""].slice(before === null ? 0 : before - number);
      texts.forEach((text, index) => {
        const own = number - texts.length + 1 + index;
        const cells = [["td.number.muted", own], ["td.text", text]];
        const afterGap = !index && before !== null && own > before + 1;
        rows.push(own === number ? { period: linePeriods[line], line, cells, afterGap } : { cells, afterGap });
      });
    });
    return rows;
  }

  assemblyRows({ lines, instructions }, periods) {
    return instructions.map(([address, text, line], index) => {
      const starts = line >= 0 && line !== instructions[index - 1]?.[2];
      const place = starts ? `${lines[line].file.split("/").at(-1)}:${lines[line].number}` : "";
      const cells = [["td.number.muted", address], ["td.muted", place], ["td.text", text]];
      return { period: periods[index], line, cells };
    });
  }

  /** Scrolls to the hottest row of the chosen line, or else of all. A long listing is cut to the rows around it. */
  drawRows(rows, whole, onLine, reach = NEARBY_ROWS) {
    const candidates = rows.filter((row) => (this.chosenLine === null ? row.cells : row.line === this.chosenLine));
    const hottest = candidates.reduce((best, row) => (row.period > (best.period ?? 0) ? row : best));
    const largest = rows.reduce((most, row) => Math.max(most, row.period ?? 0), 0);
    const centre = rows.indexOf(hottest);
    const first = Math.max(centre - reach, 0);
    const made = rows.slice(first, centre + reach).map((row) => this.makeRow(row, whole, largest, onLine));
    const table = element("table");
    for (const row of made) table.append(row);
    const showAll = (hiddenRows) => {
      const period = hiddenRows.reduce((sum, row) => sum + (row.period ?? 0), 0);
      const button = element("button.more", `Show ${counted(hiddenRows.length, "more row")} (${percent(period, whole)})`);
      button.onclick = () => (this.drawRows(rows, whole, onLine, rows.length), this.body.focus());
      return Object.assign(button, { hidden: !hiddenRows.length });
    };
    this.body.replaceChildren(showAll(rows.slice(0, first)), table, showAll(rows.slice(centre + reach)));
    makeRowsNavigable(made.filter((row) => row.onclick), made[centre - first]);
    this.body.scrollTo(0, table.offsetTop + made[centre - first].offsetTop - this.body.clientHeight / 3);
  }

  makeRow({ file, cells, period, line, afterGap }, whole, largest, onLine) {
    if (!cells) return element("tr.file", Object.assign(element("td", file), { colSpan: 3 }));
    const share = shareCell(period ? percent(period, whole) : "", period / largest);
    const row = element(afterGap ? "tr.after-gap" : "tr", share, ...cells.map(([kind, text]) => element(kind, text)));
    row.classList.toggle("chosen", line === this.chosenLine);
    if (onLine && line >= 0) row.onclick = () => onLine(line);
    return row;
  }
}
