// Ties the views together.

class Page {
  constructor(profile) {
    Object.assign(this, { profile, event: 0, inverted: false, side: profile.comparison ? 1 : 0, label: null });
    this.flame = new Flame(profile, (label) => this.choose(label));
    this.table = new SortedTable((label) => this.choose(label));
    this.timeline = profile.threads.length ? new Timeline(profile, () => this.reweigh()) : null;
    this.code = profile.code.length ? new CodePanel(profile) : null;
    find("#title").textContent = profile.title;
    document.title = `${profile.title} · offperf`;
    find("#facts").textContent = profile.facts.join(" · ");
    showFindings(profile.findings);
    this.connectControls();
    this.flame.style.readTheme();
    this.showEvent(0);
    this.choose(profile.code.find((code) => code.instructions.length)?.label ?? null, false);
  }

  connectControls() {
    const { events, comparison } = this.profile;
    find("#event").append(...events.map((event) => element("option", event.name)));
    find("#event").hidden = events.length < 2;
    find("#event").onchange = ({ target }) => this.showEvent(target.selectedIndex);
    const reshape = (change) => (Object.assign(this, change), this.showFlame(), this.search());
    makeSwitch(find("#direction"), ["Top down", "Inverted"], 0, (index) => reshape({ inverted: index === 1 }));
    if (comparison) makeSwitch(find("#side"), ["Before", "After"], 1, (side) => reshape({ side }));
    find("#search").oninput = () => this.search();
    find("#theme").onclick = () => this.setDark(!document.documentElement.classList.contains("dark"));
    prefersDark.onchange = () => this.setDark(prefersDark.matches);
    addEventListener("resize", () => this.redraw());
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      find("#search").focus();
    });
  }

  setDark(dark) {
    document.documentElement.classList.toggle("dark", dark);
    this.flame.style.readTheme();
    this.redraw();
  }

  redraw() {
    this.timeline?.draw();
    this.flame.layOut();
  }

  showEvent(event) {
    this.event = event;
    this.timeline?.showEvent(event);
    this.reweigh();
  }

  reweigh() {
    const { profile } = this;
    const selection = { event: this.event, range: this.timeline?.range, threads: this.timeline?.threads };
    this.sides = (profile.comparison ? [0, 1] : [0]).map((side) => profile.weigh(selection, side));
    const [weights] = this.sides;
    if (profile.comparison) {
      this.table.show(...changeTable(profile, this.event));
    } else {
      const rows = profile.functionRows(weights);
      this.table.show(functionColumns(rows, weights.total[0]), rows);
    }
    this.showTotals(selection.range);
    this.showFlame();
    this.search();
    this.code?.show(this.label, weights);
  }

  showTotals(range) {
    const event = this.profile.events[this.event];
    const [first, second] = this.sides.map((weights) => weights.total[0]);
    const samples = this.sides.map((weights) => count(weights.totalSamples[0])).join(" → ");
    const pairs = [["Samples", samples], [event.name, this.sides.map((side) => amount(event, side.total[0])).join(" → ")]];
    const [from, to] = range ?? [0, this.profile.duration];
    if (this.profile.comparison) pairs.push(["Change", relativeChange(first, second)]);
    else if (to) pairs.push([range ? "Selected" : "Duration", duration(to - from)]);
    find("#totals").replaceChildren(...definitions(pairs).map((pair) => element("div", ...pair)));
  }

  showFlame() {
    this.flame.show(this.sides, { event: this.profile.events[this.event], inverted: this.inverted, side: this.side });
  }

  search() {
    const { profile } = this;
    const query = find("#search").value;
    const accepts = nameMatcher(query);
    const isMatch = (name, label) => profile.kindOf(label) !== "thread" && accepts(name);
    this.matches = query ? profile.names.map(isMatch) : null;
    const weights = this.sides[this.side];
    const share = query && percent(profile.periodThrough(this.matches, weights), weights.total[0]);
    find("#matched").textContent = query && `${share} matched`;
    this.flame.highlight(this.matches, this.flame.chosenLabel);
    this.table.filter(accepts);
  }

  choose(label, outlined = true) {
    const isFunction = label !== null && this.profile.kindOf(label) !== "thread";
    this.flame.highlight(this.matches, isFunction && outlined ? label : null);
    if (!isFunction) return;
    this.label = label;
    this.table.mark(label);
    this.code?.show(label, this.sides[0]);
  }
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.classList.toggle("dark", prefersDark.matches);
try {
  const profile = new Profile(await unpack(find("#profile").textContent));
  document.body.removeAttribute("aria-busy");
  find("#loading").hidden = true;
  new Page(profile);
} catch (error) {
  document.body.setAttribute("aria-busy", "true");
  Object.assign(find("#loading"), { hidden: false, textContent: `This browser cannot show the profile: ${error}` });
  throw error;
}
