// The command line that prints the figures of the current view.

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

/** A value that begins with a dash would be taken for an option. */
const optionWords = (option, value) =>
  value === ""
    ? [`--${option}`]
    : value.startsWith("-")
      ? [`--${option}=${quoted(value)}`]
      : [`--${option}`, quoted(value)];

function commandLine(profile, view) {
  const { command, events } = profile;
  const event = events[view.event];
  const tids = view.tids.length ? view.tids : command.tids;
  const options = [
    ...(command.namesEvent || event.isDerived ? [["event", event.name]] : []),
    ...(tids.length ? [["tid", tids.join(",")]] : []),
    ...(view.range || command.ranges.length ? [["time", timeOption(profile, view.range)]] : []),
    ...(view.inline === null || command.lacksInline ? [] : [[view.inline ? "inline" : "no-inline", ""]]),
    ...view.transforms,
  ];
  // The page counts its percentages from what it shows.
  if (!profile.comparison && (tids.length || command.fixed.length)) options.push(["percentage", "relative"]);
  return [command.start, ...options.flatMap((pair) => optionWords(...pair))].join(" ");
}

/** The chosen range on the recording's clock, within the ranges that the page was made from. */
function timeOption({ command, startTime }, range) {
  let ranges = command.ranges.map((ends) => ends.map(BigInt));
  if (range) {
    const [from, to] = range.map((time) => BigInt(startTime) + BigInt(time));
    const within = ranges
      .map(([first, last]) => [first > from ? first : from, last < to ? last : to])
      .filter(([first, last]) => first <= last);
    ranges = within.length ? within : [[from, to]];
  }
  const seconds = (time) => (time >> 63n ? "" : `${time}`.padStart(10, "0").replace(/.{9}$/, ".$&"));
  return ranges.map((ends) => ends.map(seconds).join(",")).join(" ");
}

function makeCopyButton(button, text) {
  const title = button.textContent;
  button.onclick = async () => {
    const hasCopied = await navigator.clipboard?.writeText(text()).then(
      () => true,
      () => false,
    );
    if (!hasCopied) getSelection().selectAllChildren(button.previousElementSibling);
    button.textContent = hasCopied ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = title), 1500);
  };
}
