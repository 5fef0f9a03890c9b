// What a comparison's page says in figures: its totals, the table of `offperf diff -c change`, and a function's lines.

const TONES = { grew: "slower", shrank: "faster" };
const signedShare = (change, whole) => (whole ? signed(change, percent(Math.abs(change), whole)) : "");

/** Every figure is the mean of a run, and a share is one of the same total as in the table. */
function comparisonTotals(profile, eventNumber, sides, hasVerdicts) {
  const { runs, verdict, wholeBefore } = profile.comparison[eventNumber];
  const event = profile.events[eventNumber];
  const [before, after] = sides.map((weights) => weights.total[0]);
  const per = runs.some((number) => number > 1) ? " per run" : "";
  const samples = sides.map((weights, side) => count(weights.totalSamples[0] / runs[side]));
  const tone = hasVerdicts ? (TONES[verdict] ?? "") : "";
  return [
    ...(per ? [["Runs", runs.join(" → ")]] : []),
    [`Samples${per}`, samples.join(" → ")],
    [`${event.name}${per}`, `${amount(event, before)} → ${amount(event, after)}`],
    [hasVerdicts ? `Change: ${verdict}` : "Change", element(`span.${tone}`, amountChange(event, after - before))],
    [
      Math.abs(before - wholeBefore) > 1e-6 * wholeBefore + 1 ? "Of unfiltered total" : "Of total",
      element(`span.${tone}`, signedShare(after - before, wholeBefore)),
    ],
  ];
}

/** The verdicts need the recordings, so under transforms that were chosen in the page there are only the changes. */
function changeTable(profile, eventNumber, sides, hasVerdicts) {
  const known = profile.comparison[eventNumber];
  const { headers, notes, rows } = hasVerdicts ? known : changesOfSelf(sides);
  const event = profile.events[eventNumber];
  const tone = (row) => (hasVerdicts ? (TONES[row.verdict] ?? "muted") : "");
  const figure = (title, width, key, text, more = {}) => ({
    title,
    width,
    key,
    cell: (row) => element(`td.number.${more.isPlain ? "" : tone(row)}`, text(row)),
    ...more,
  });
  const interval = (row) =>
    `95% interval: ${amountChange(event, row.change_low)} … ${amountChange(event, row.change_high)}`;
  const verdict = (row) => Object.assign(element(`td.${tone(row)}`, row.verdict), { title: interval(row) });
  const optional = { needs: "some-room", isPlain: true };
  const columns = [
    figure(
      "Change",
      "96px",
      (row) => Math.abs(row.change),
      (row) => amountChange(event, row.change),
      { help: "Sorts by size" },
    ),
    figure(
      "Of total",
      "90px",
      (row) => row.change,
      (row) => signedShare(row.change, known.wholeBefore),
      { needs: "some-room" },
    ),
    ...(hasVerdicts
      ? [{ title: "Verdict", width: "68px", isText: true, key: (row) => row.verdict, cell: verdict }]
      : []),
    ...headers.map((title, index) => ({
      title,
      width: index ? "12%" : "",
      isText: true,
      needs: index && headers[index] === "Shared Object" ? "much-room" : undefined,
      key: (row) => row.keys[index],
      cell: (row) =>
        index
          ? Object.assign(element("td.muted", row.keys[index]), { title: row.keys[index] })
          : nameCell({ name: row.keys[0] }),
    })),
    figure(
      "Before",
      "84px",
      (row) => row.base_period,
      (row) => amount(event, row.base_period),
      optional,
    ),
    figure(
      "After",
      "84px",
      (row) => row.new_period,
      (row) => amount(event, row.new_period),
      optional,
    ),
    ...(hasVerdicts
      ? [
          figure(
            "± 95%",
            "84px",
            (row) => row.change_high - row.change_low,
            (row) => amount(event, (row.change_high - row.change_low) / 2),
            { needs: "much-room", isPlain: true },
          ),
        ]
      : []),
  ];
  find("#functions h2").textContent = "Changes";
  find("#notes").hidden = false;
  find("#notes").replaceChildren(
    notes.length > 1
      ? element("details", element("summary", notes[0]), ...notes.slice(1).map((note) => element("p", note)))
      : notes[0],
  );
  return [columns, rows.map((row) => ({ ...row, name: row.keys[0] }))];
}

/** What the code panel shows until a function is chosen: the largest change that has source to read. */
function firstChangeToRead(profile, eventNumber, rows, hasVerdicts) {
  const compared = hasVerdicts ? profile.comparison[eventNumber].functions : [];
  const readable = compared.filter(({ lines }) => lines.some((line) => line.text));
  const functions = new Set(readable.map(({ label }) => profile.functionOf[label]));
  const named = rows.filter((row) => row.label !== null);
  const beyondNoise = named.filter((row) => row.verdict in TONES);
  return (beyondNoise.find((row) => functions.has(profile.functionOf[row.label])) ?? named[0])?.label ?? null;
}

function changesOfSelf(sides) {
  const rows = new Map();
  sides.forEach((weights, side) => {
    for (const { label, name, binary, self, isPart } of weights.functionRows()) {
      if (isPart) continue;
      if (!rows.has(label)) rows.set(label, { label, keys: [name, binary], base_period: 0, new_period: 0, change: 0 });
      rows.get(label)[side ? "new_period" : "base_period"] = self;
      rows.get(label).change += side ? self : -self;
    }
  });
  const notes = [
    "There are no verdicts under transforms that are chosen here. offperf diff takes the same options, and gives them.",
  ];
  return {
    headers: ["Symbol", "Shared Object"],
    notes,
    rows: [...rows.values()].sort((a, b) => Math.abs(b.change) - Math.abs(a.change)),
  };
}

/** A listing of one function's lines, matched across edits. A line's cost takes in its calls. */
function lineChanges({ lines }, event) {
  const largest = lines.reduce((most, line) => Math.max(most, Math.abs(line.after - line.before)), 0);
  const cost = (period) => element("td.number.some-room", period ? amount(event, period) : "");
  // Otherwise nothing is known of the other side's lines, so it is no sign of an edit that they are missing.
  const ranOnBothSides = lines.some((line) => line.before) && lines.some((line) => line.after);
  const outdented = outdenter(lines.flatMap((line) => [line.text, line.beforeText]));
  const rows = lines.flatMap(({ file, beforeLine, afterLine, text, beforeText, before, after }) => {
    const change = after - before;
    const changeCell = () => {
      const cell = shareCell(change ? amountChange(event, change) : "", Math.abs(change) / largest);
      return (cell.classList.add(change > 0 ? "grew" : "shrank"), cell);
    };
    const numbers = (...shown) =>
      shown.map((number, index) => element(`td.number.muted.${index ? "" : "some-room"}`, number || ""));
    const [isEdited, place] = [beforeText !== null, { file: file ?? "", number: afterLine ?? 0 }];
    const tone = !ranOnBothSides ? "" : afterLine === null ? "removed" : beforeLine === null || isEdited ? "added" : "";
    const cells = () => [
      changeCell(),
      cost(before),
      cost(after),
      ...numbers(isEdited ? 0 : beforeLine, afterLine),
      element("td.text", outdented(text)),
    ];
    const earlier = () => [
      element("td"),
      cost(0),
      cost(0),
      ...numbers(beforeLine, 0),
      element("td.text", outdented(beforeText)),
    ];
    return [
      ...(isEdited ? [{ ...place, tone: "removed", cells: earlier }] : []),
      { ...place, weight: Math.abs(change), tone, cells },
    ];
  });
  const help = "With all that is inlined at the line, and all that it calls";
  const headers = [
    ["Change", help],
    ["Before", help, "some-room"],
    ["After", help, "some-room"],
    ["Was", "The line's number before", "some-room"],
    ["Line"],
    [""],
  ];
  return { headers, rows: withFileHeadings(rows), describe: (period) => amount(event, period) };
}
