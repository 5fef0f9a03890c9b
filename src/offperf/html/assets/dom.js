// Making elements and spelling figures. Text only ever enters the page as text nodes.

const SHORTEST_BAR = 0.04;

const find = (selector) => document.querySelector(selector);

/** `kind` is a tag with classes, as in "td.number.share". */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  made.append(...children);
  return made;
}

/** A table cell with a bar behind its text. */
function shareCell(text, fraction) {
  const cell = element("td.number.share", text);
  cell.style.setProperty("--share", fraction >= SHORTEST_BAR ? fraction : 0);
  return cell;
}

const definitions = (pairs) => pairs.map(([term, value]) => [element("dt", term), element("dd", value)]);

const button = (text, onclick, more = {}) => Object.assign(element("button", text), { type: "button", onclick }, more);

/** Buttons of which one is pressed, from an object of their titles. Gives a function that shows one as pressed. */
function makeSwitch(group, titles, onChoose) {
  const buttons = Object.entries(titles).map(([value, title]) => button(title, () => onChoose(value), { value }));
  group.replaceChildren(...buttons);
  group.hidden = false;
  return (chosen) => buttons.forEach((made) => made.setAttribute("aria-pressed", made.value === String(chosen)));
}

function legendItem([name, color]) {
  const swatch = element("i");
  swatch.style.background = color;
  return element("li", swatch, name);
}

/** Beside a point of the window, and within it. */
function placeNear(popup, x, y) {
  const { offsetWidth: width, offsetHeight: height } = popup;
  popup.style.left = `${Math.max(Math.min(x, innerWidth - width - 20), 4)}px`;
  popup.style.top = `${y + height < innerHeight ? y : Math.max(y - height - 28, 4)}px`;
}

/** One of the rows is a tab stop; the arrow keys move among them and Enter clicks. */
function makeRowsNavigable(rows, first = rows[0]) {
  rows.forEach((row, index) => {
    row.tabIndex = row === first ? 0 : -1;
    row.onkeydown = (event) => {
      const next = rows[index + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
      if (event.key === "Enter" && event.target === row) row.click();
      if (!next) return;
      event.preventDefault();
      [row.tabIndex, next.tabIndex] = [-1, 0];
      next.focus();
    };
  });
}

const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const stateColors = () => themeValue("--states").split(" ");

/** Clears the canvas, and gives a context that counts in CSS pixels. */
function freshContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const count = (number) => wholeNumbers.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const baseName = (path) => path.split("/").at(-1);
const signed = (number, text) => (number > 0 ? "+" : number < 0 ? "−" : "") + text;

function duration(nanoseconds) {
  const units = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
  ];
  const [size, unit] = units.find(([size]) => nanoseconds >= size) ?? [1, "ns"];
  return nanoseconds ? `${Number((nanoseconds / size).toPrecision(4))} ${unit}` : "0";
}

/** A sum of periods: time for a clock, and otherwise a count. */
const amount = (event, period) => (event.is_clock ? duration(period) : count(period));
const amountChange = (event, change) => signed(change, amount(event, Math.abs(change)));

function relativeChange(before, after) {
  if (!before || !after) return before ? "gone" : after ? "new" : "";
  return signed(after - before, `${Math.abs((100 * (after - before)) / before).toFixed(1)}%`);
}
