// Draws a function's lines or instructions as a table that can be read, copied and clicked.

const NEARBY_ROWS = 150;
const DOUBLE_CLICK_MS = 350;

/**
 * A row has a `weight` and a function that makes its `cells`, or is only a `heading`. It may be `chosen`, follow a gap,
 * have a `tone`, and do something `onChoose`. The listing opens at the heaviest chosen row, or else the heaviest.
 * A long one is cut to the rows around that; `describe` puts the weight of the others into words.
 */
function drawListing(body, { headers, rows, describe, lead = [] }, reach = NEARBY_ROWS) {
  const chosen = rows.filter((row) => row.chosen);
  const hottest = (chosen.length ? chosen : rows).reduce((best, row) =>
    row.weight > (best.weight ?? -1) ? row : best,
  );
  const centre = rows.indexOf(hottest);
  const first = Math.max(centre - reach, 0);
  const made = rows.slice(first, centre + reach).map((row) => listingRow(row, headers.length));
  const head = headers.map(([title, help = "", needs = ""], index) =>
    Object.assign(element(index < headers.length - 1 ? `th.number.${needs}` : "th", title), { title: help }),
  );
  const lines = element("tbody");
  for (const line of made) lines.append(line);
  const table = element("table.listing", element("thead", element("tr", ...head)), lines);
  const showAll = (hiddenRows) => {
    const weight = hiddenRows.reduce((sum, row) => sum + (row.weight ?? 0), 0);
    const redraw = () => (drawListing(body, { headers, rows, describe, lead }, rows.length), body.focus());
    return button(`Show ${counted(hiddenRows.length, "more row")} (${describe(weight)})`, redraw, {
      className: "more",
      hidden: !hiddenRows.length,
    });
  };
  find("#code-notes").replaceChildren(...lead);
  body.replaceChildren(showAll(rows.slice(0, first)), table, showAll(rows.slice(centre + reach)));
  makeRowsNavigable(
    made.filter((line) => line.onclick),
    made[centre - first],
  );
  const top = table.offsetTop + made[centre - first].offsetTop;
  body.scrollTo(0, top > body.clientHeight * 0.8 ? top - body.clientHeight / 3 : 0);
}

function listingRow({ heading, cells, chosen, afterGap, tone = "", onChoose }, width) {
  if (!cells) return element("tr.file", Object.assign(element("td", heading), { colSpan: width }));
  const line = element(`tr.${afterGap ? "after-gap" : ""}.${chosen ? "chosen" : ""}.${tone}`, ...cells());
  // Dragging over text and double-clicking it select it, and must leave it in sight.
  const unlessSelecting = () => line.isConnected && getSelection().isCollapsed && onChoose();
  if (onChoose) {
    line.onclick = ({ target, detail }) => {
      if (target.closest("button")) return;
      if (!target.closest(".text")) onChoose();
      else if (detail === 1 && getSelection().isCollapsed) setTimeout(unlessSelecting, DOUBLE_CLICK_MS);
    };
  }
  return line;
}

/** Gives a function that takes from a line the indentation which all these have. */
function outdenter(texts) {
  const indents = texts.filter((text) => text?.trim()).map((text) => /^\s*/.exec(text)[0]);
  const common = indents.reduce(
    (shared, indent) => (indent.startsWith(shared) ? shared : shared.startsWith(indent) ? indent : ""),
    indents[0] ?? "",
  );
  return (text) => text?.slice(common.length) ?? "";
}

/** Puts a heading before each file, and marks the gaps. Each row has the `file` and the `number` of its line. */
function withFileHeadings(rows) {
  return rows.flatMap((row, index) => {
    const before = rows[index - 1];
    if (before?.file !== row.file) return [{ heading: row.file || "Without line information" }, row];
    return [{ ...row, afterGap: Boolean(before.number) && row.number > before.number + 1 }];
  });
}
