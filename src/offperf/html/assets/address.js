// The view, kept after the # of the page's address, so that a reload, a link and Back all work.

const DIRECTIONS = { down: "Top down", up: "Inverted", callers: "Callers", callees: "Callees" };
const TABS = { source: "Source", assembly: "Assembly", calls: "Calls" };

/** `zoom` lists the zooms made so far, each as the labels that lead on from the one before. Times are nanoseconds. */
const openingView = (profile) => ({
  event: 0,
  tids: [],
  range: null,
  transforms: profile.given.transforms,
  inline: profile.given.inline,
  direction: "down",
  side: profile.comparison ? 1 : 0,
  zoom: [],
  search: "",
  isPattern: false,
  label: null,
  tab: "source",
  wait: null,
});

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

function isUsablePattern(profile, pattern) {
  try {
    return Boolean(pattern && profile.framesMatching([pattern]));
  } catch {
    return false;
  }
}

/** Only what differs from the opening view is spelled. */
function addressOf(profile, view) {
  const opening = openingView(profile);
  const spell = {
    event: (event) => [["event", profile.events[event].name]],
    tids: (tids) => [["tid", tids.join(",")]],
    range: (range) => [["time", range.map((time) => time / 1e9).join(",")]],
    transforms: (transforms) => (transforms.length ? transforms : [["no-transforms", ""]]),
    inline: (inline) => [["inline", inline ? "yes" : "no"]],
    direction: (direction) => [["graph", direction]],
    side: () => [["side", "before"]],
    zoom: (zoom) => [["zoom", zoom.map((path) => path.join(".")).join("-")]],
    search: (search) => [["search", search]],
    isPattern: () => [["regex", ""]],
    label: (label) => [
      ["function", profile.names[label]],
      ["in", `${profile.binaryOf(label)},${profile.kindOf(label)}`],
    ],
    tab: (tab) => [["show", tab]],
    wait: (wait) => [["wait", wait]],
  };
  const pairs = Object.keys(spell).flatMap((key) => (isSame(view[key], opening[key]) ? [] : spell[key](view[key])));
  const encoded = (value) =>
    encodeURIComponent(String(value).toWellFormed()).replace(/%2C|%3A|%2F/g, decodeURIComponent);
  return `#${pairs.map(([key, value]) => (value === "" ? key : `${key}=${encoded(value)}`)).join("&")}`;
}

/** The address may have been edited, or be that of another recording's page: what makes no sense here is left out. */
function viewAt(profile, address) {
  const [view, given] = [openingView(profile), new URLSearchParams(address.slice(1))];
  const numbers = (text, separator) => (text ? text.split(separator).map(Number).filter(Number.isFinite) : []);
  const oneOf = (key, choices, otherwise) => (Object.hasOwn(choices, given.get(key)) ? given.get(key) : otherwise);
  const isTransform = ([option, pattern]) =>
    Object.hasOwn(SWITCH_OPTIONS, option) ||
    (Object.hasOwn(PATTERN_OPTIONS, option) && isUsablePattern(profile, pattern));
  const transforms = [...given].filter(isTransform);
  const range = numbers(given.get("time"), ",").map((seconds) => Math.round(seconds * 1e9));
  const named = [...profile.names.keys()].filter(
    (label) => profile.names[label] === given.get("function") && profile.kindOf(label) !== "thread",
  );
  const [wait] = numbers(given.get("wait"), ",");
  return {
    event: Math.max(
      profile.events.findIndex(({ name }) => name === given.get("event")),
      0,
    ),
    tids: numbers(given.get("tid"), ",").filter((tid) => profile.threads.some((thread) => thread.tid === tid)),
    range:
      range.length === 2 && 0 <= range[0] && range[0] <= range[1] && range[0] <= profile.duration
        ? [range[0], Math.min(range[1], profile.duration)]
        : null,
    transforms: transforms.length || given.has("no-transforms") ? transforms : view.transforms,
    inline: given.has("inline") ? given.get("inline") === "yes" : view.inline,
    direction: oneOf("graph", DIRECTIONS, view.direction),
    side: given.get("side") === "before" ? 0 : view.side,
    zoom:
      given
        .get("zoom")
        ?.split("-")
        .map((path) => numbers(path, ".")) ?? [],
    search: given.get("search") ?? "",
    isPattern: given.has("regex"),
    label:
      named.find((label) => `${profile.binaryOf(label)},${profile.kindOf(label)}` === given.get("in")) ??
      named[0] ??
      null,
    tab: oneOf("show", TABS, view.tab),
    wait: profile.stretchState?.[wait] ? wait : null,
  };
}

function remember(profile, view, asNewEntry) {
  const address = addressOf(profile, view);
  if (address === (location.hash || "#")) return;
  try {
    history[asNewEntry ? "pushState" : "replaceState"](null, "", address);
  } catch {
    // A page in a sandboxed frame has no address of its own, and browsers limit how fast one may change.
  }
}
