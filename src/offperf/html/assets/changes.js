// The columns and rows of `offperf diff -c change`.

function changeTable(profile, eventNumber) {
  const { headers, notes, rows } = profile.comparison[eventNumber];
  const event = profile.events[eventNumber];
  const tone = (row) => ({ grew: "slower", shrank: "faster" })[row.verdict] ?? "muted";
  const figure = (title, width, key, text, toned) => ({
    title,
    width,
    key,
    cell: (row) => element(`td.number.${toned ? tone(row) : ""}`, text(row)),
  });
  const size = (row) => Math.abs(row.change);
  const interval = (row) => `${amountChange(event, row.change_low)} … ${amountChange(event, row.change_high)}`;
  const ofTotal = (row) => (row.change_percent === null ? "" : signed(row.change, percent(Math.abs(row.change_percent), 100)));
  const columns = [
    { ...figure("Change", "110px", size, (row) => amountChange(event, row.change), true), help: "Sorts by size" },
    figure("Of total", "90px", (row) => row.change, ofTotal, true),
    { title: "Verdict", width: "86px", isText: true, key: (row) => row.verdict, cell: (row) => element(`td.${tone(row)}`, row.verdict) },
    ...headers.map((title, index) => ({
      title,
      width: index ? "14%" : "",
      isText: true,
      key: (row) => row.keys[index],
      cell: (row) => (index ? element("td.muted", row.keys[index]) : nameCell({ name: row.keys[0] })),
    })),
    figure("Before", "110px", (row) => row.base_period, (row) => amount(event, row.base_period)),
    figure("After", "110px", (row) => row.new_period, (row) => amount(event, row.new_period)),
    figure("95% interval", "210px", (row) => row.change_high - row.change_low, interval),
  ];
  find("#functions h2").textContent = "Changes";
  Object.assign(find("#notes"), { hidden: false, textContent: `${notes[0]}. ${notes.slice(1).join(" ")}` });
  return [columns, rows.map((row) => ({ ...row, name: row.keys.join(" ") }))];
}
