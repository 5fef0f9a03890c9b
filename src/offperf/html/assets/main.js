// Ties the parts together. Each tells the page of a change to the view, and the page redraws what depends on it.

class Page {
  constructor(profile) {
    Object.assign(this, { profile, view: {} });
    this.flame = new Flame(profile, this);
    this.table = new SortedTable(this);
    this.code = new CodePanel(profile, this);
    this.bar = new TransformBar(profile, this);
    this.menu = new FunctionMenu(profile, this);
    this.timeline = profile.threads.length ? new Timeline(profile, this) : null;
    this.waits = profile.stretchStart ? new WaitPanel(profile, this) : null;
    find("#title").textContent = profile.title;
    document.title = `${profile.title} · offperf`;
    find("#facts").textContent = profile.facts.join(" · ");
    document.body.classList.toggle("comparison", Boolean(profile.comparison));
    showFindings(profile.findings);
    this.connectControls();
    this.flame.style.readTheme();
    this.showAddress();
  }

  connectControls() {
    const { events, comparison, command } = this.profile;
    find("#event").append(...events.map((event) => element("option", event.name)));
    find("#event").hidden = events.length < 2;
    find("#event").onchange = ({ target }) => this.showEvent(target.selectedIndex);
    this.showDirection = makeSwitch(find("#direction"), DIRECTIONS, (direction) => this.turn(direction));
    if (comparison)
      this.showSide = makeSwitch(find("#side"), ["Before", "After"], (side) => this.change({ side: Number(side) }));
    find("#unzoom").onclick = () => this.change({ zoom: [] });
    find("#select-all").onclick = () =>
      this.change({ tids: [], range: null, transforms: this.profile.given.transforms, direction: "down" });
    find("#search").oninput = ({ target }) => this.search({ search: target.value });
    find("#regex").onclick = () => this.search({ isPattern: !this.view.isPattern });
    find("#command").hidden = !command;
    makeCopyButton(find("#copy"), () => find("#command code").textContent);
    find("#theme").onclick = () => this.setDark(!document.documentElement.classList.contains("dark"));
    prefersDark.onchange = () => this.setDark(prefersDark.matches);
    addEventListener("resize", () => this.redraw());
    addEventListener("popstate", () => this.showAddress());
    addEventListener("keydown", (event) => this.press(event));
  }

  press(event) {
    if (event.defaultPrevented || event.target.matches("input, select")) return;
    if (event.key === "/") find("#search").focus();
    else if (event.key === "Escape" && this.flame.zooms.length > 1)
      this.change({ zoom: this.flame.pathsTo(this.flame.zooms.at(-2)) });
    else return;
    event.preventDefault();
  }

  setDark(dark) {
    document.documentElement.classList.toggle("dark", dark);
    this.flame.style.readTheme();
    this.flame.style.showLegend(this.sides[0]);
    this.redraw();
  }

  redraw() {
    this.timeline?.draw(this.stacks.isKept);
    this.flame.layOut();
  }

  /** Whether the comparison's own table, with its verdicts and lines, is about what is shown. */
  get hasVerdicts() {
    return isSame(this.view.transforms, this.profile.given.transforms);
  }

  showAddress() {
    this.show(viewAt(this.profile, location.hash));
    find("#search").value = this.view.search;
    this.beforeSearch = null;
  }

  change(changes, asNewEntry = true) {
    if ("zoom" in changes || "direction" in changes || "transforms" in changes) this.beforeSearch = null;
    this.show({ ...this.view, ...changes });
    remember(this.profile, this.view, asNewEntry);
  }

  show(view) {
    const { profile } = this;
    const old = this.view;
    const changed = (...keys) => keys.some((key) => !isSame(view[key], old[key]));
    this.view = view;
    const reshaped = changed("transforms", "inline");
    const reweighed = reshaped || changed("event", "tids", "range");
    if (reshaped) this.reshape();
    if (reweighed) this.reweigh();
    const isAboutOne = view.direction === "callers" || view.direction === "callees";
    if (isAboutOne) view.label ??= this.hottest;
    if (isAboutOne && view.label === null) view.direction = "down";
    if (reweighed || changed("direction", "side") || (isAboutOne && changed("label"))) this.showFlame();
    this.flame.zoomAlong(view.zoom);
    if (reweighed || changed("search", "isPattern")) this.showMatches();
    this.flame.highlight(this.matches, view.label === null ? null : profile.sameFunction(view.label));
    this.table.mark(view.label ?? this.hottest);
    if (view.label !== null && changed("label")) this.table.scrollToChosen();
    if (reweighed || changed("label", "tab"))
      this.code.show(view.label ?? this.hottest, this.sides, this.inlinedStacks);
    if (this.timeline) this.showTimeline(changed, reshaped, reweighed);
    if (profile.command) find("#command code").textContent = commandLine(profile, view);
  }

  reshape() {
    const { profile, view } = this;
    this.stacks = new Stacks(profile, view.transforms, view.inline);
    const showsAll = this.stacks.inline || !profile.frameHost.some(Boolean);
    this.inlinedStacks = showsAll ? this.stacks : new Stacks(profile, view.transforms, true);
    this.tree = new CallTree(this.stacks);
    this.bar.show(view, this.stacks);
  }

  reweigh() {
    const { profile, view } = this;
    const [event, tids] = [profile.events[view.event], new Set(view.tids)];
    this.selection = {
      event: view.event,
      range: view.range,
      threads: tids.size ? profile.threads.map(({ tid }) => tids.has(tid)) : null,
    };
    this.sides = (profile.comparison ? [0, 1] : [0]).map((side) => new Weights(this.tree, this.selection, side));
    find("#event").selectedIndex = view.event;
    const [weights] = this.sides;
    if (profile.comparison) {
      const [columns, rows] = changeTable(profile, view.event, this.sides, this.hasVerdicts);
      this.hottest = firstChangeToRead(profile, view.event, rows, this.hasVerdicts);
      this.table.show(columns, rows);
    } else {
      const rows = weights.functionRows();
      this.hottest = this.firstToRead(rows);
      this.table.show(functionColumns(rows, weights.total[0], event), rows);
    }
    const pairs = profile.comparison
      ? comparisonTotals(profile, view.event, this.sides, this.hasVerdicts)
      : this.totals(event, weights);
    find("#totals").replaceChildren(...definitions(pairs).map((pair) => element("div", ...pair)));
  }

  /** What the code panel shows until a function is chosen: that with the most Self that has something to read. */
  firstToRead(rows) {
    const { excerpts, code, functionOf, shortLabel } = this.profile;
    const ranked = rows.filter((row) => !row.isPart).sort((a, b) => b.self - a.self);
    const among = (labels) => {
      const functions = new Set(labels.flatMap((label) => [functionOf[label], functionOf[shortLabel[label]]]));
      return ranked.find((row) => functions.has(functionOf[row.label]));
    };
    const compiled = code.filter(({ instructions }) => instructions.length).map(({ label }) => label);
    return (among(excerpts.map(([label]) => label)) ?? among(compiled) ?? ranked[0])?.label ?? null;
  }

  totals(event, weights) {
    const { range } = this.view;
    const [from, to] = range ?? [0, this.profile.duration];
    const [whole, running] = [weights.total[0], weights.states?.[0][0]];
    return [
      ...(event.isDerived ? [] : [["Samples", count(weights.totalSamples[0])]]),
      [event.name, amount(event, whole)],
      ...(running
        ? [
            ["Running", duration(running)],
            ["Waiting", duration(whole - running)],
          ]
        : []),
      ...(to ? [[range ? "Selected" : "Duration", duration(to - from)]] : []),
    ];
  }

  showTimeline(changed, reshaped, reweighed) {
    const { timeline, view, stacks } = this;
    const replanned =
      changed("event") || view.tids.some((tid) => !timeline.tracks.some((track) => track.tids.includes(tid)));
    if (replanned) timeline.showEvent(view.event, view.tids);
    if (replanned || reshaped) timeline.draw(stacks.isKept);
    if (reweighed) timeline.showSelection(view, stacks.isKept);
    if (changed("range")) timeline.showRange(view.range);
    timeline.showWait(view.wait);
    if (reshaped || changed("wait")) this.waits?.show(view.wait, this.inlinedStacks);
  }

  showFlame() {
    const { view, profile } = this;
    const root = Box.root(this.sides, view.direction, view.label);
    const isEmpty = !root.samples[view.side];
    const why = this.sides[view.side].totalSamples[0]
      ? "No selected sample passes through this function."
      : NOTHING_SELECTED;
    [find("#flame").hidden, find("#nothing").hidden, find("#nothing p").textContent] = [isEmpty, !isEmpty, why];
    this.flame.show(root, profile.events[view.event], view.side);
    this.showDirection(view.direction);
    this.showSide?.(view.side);
  }

  showMatches() {
    const { profile, view } = this;
    let [accepts, text] = [() => true, ""];
    this.matches = null;
    try {
      accepts = nameMatcher(view.search, view.isPattern);
      if (view.search)
        this.matches = Uint8Array.from(
          profile.names,
          (name, label) => profile.kindOf(label) !== "thread" && accepts(name),
        );
    } catch {
      text = "Not a regular expression";
    }
    if (this.matches) {
      const shares = this.sides.map((weights) => percent(weights.periodThrough(this.matches), weights.total[0]));
      text = profile.comparison ? `${shares[0]} before, ${shares[1]} after` : `${shares[0]} matched`;
    }
    find("#matched").textContent = text;
    find("#regex").setAttribute("aria-pressed", view.isPattern);
    this.table.filter(accepts);
  }

  /** Typing on takes back the zoom that the letters so far have caused. */
  search(changes) {
    const start = this.beforeSearch ?? { zoom: this.view.zoom, side: this.view.side };
    this.change({ ...start, ...changes }, !this.view.search);
    if (this.matches) this.reveal(this.matches);
    this.beforeSearch = this.view.search ? start : null;
  }

  /** Scrolls and zooms to the marked labels. In a comparison it turns to the side that has them. */
  reveal(marked) {
    const other = 1 - this.view.side;
    if (
      this.sides[other] &&
      !this.sides[this.view.side].periodThrough(marked) &&
      this.sides[other].periodThrough(marked)
    ) {
      this.change({ side: other }, false);
    }
    const way = this.flame.wayTo(marked);
    if (!way) return;
    this.change({ zoom: way.zoom }, false);
    this.flame.scrollTo(way.box);
  }

  chooseFunction(label) {
    const isAboutOne = this.view.direction === "callers" || this.view.direction === "callees";
    this.change(isAboutOne ? { label, zoom: [] } : { label });
    this.reveal(this.profile.sameFunction(label));
  }

  /** The graph of one function's callers or callees stays with that function. */
  chooseBox(box, zoom) {
    const chooses =
      this.profile.kindOf(box.label) !== "thread" && (this.view.direction === "down" || this.view.direction === "up");
    this.change(chooses ? { zoom, label: box.label } : { zoom });
  }

  /** The chosen function stays, unless the event has no sample in it. */
  showEvent(event) {
    this.change({ event });
    const { label } = this.view;
    const isAbsent =
      label !== null && !this.sides.some((weights) => weights.periodThrough(this.profile.sameFunction(label)));
    if (isAbsent) this.change({ label: null }, false);
  }

  turn(direction) {
    if (direction !== this.view.direction) this.change({ direction, zoom: [] });
  }

  add(option, pattern) {
    const others = this.view.transforms.filter((transform) => !isSame(transform, [option, pattern]));
    const hides =
      (option === "hide-frames" || option === "without") &&
      this.view.label !== null &&
      pattern === this.menu.patternFor(this.view.label);
    this.change({ transforms: [...others, [option, pattern]], ...(hides && { label: null }) });
  }

  toggle(option) {
    const { transforms, label } = this.view;
    if (!isOn(transforms, option))
      return this.change({
        transforms: [...transforms, [option, ""]],
        label: option === "short-names" && label !== null ? this.profile.shortLabel[label] : label,
      });
    const whole =
      option === "short-names" && label !== null
        ? this.profile.frameLabel.find((own) => this.profile.shortLabel[own] === label)
        : label;
    this.change({ transforms: transforms.filter(([own]) => own !== option), label: whole ?? null });
  }

  linkTo(label, isBrief = false) {
    const { names, shortLabel } = this.profile;
    const text = isBrief ? fittedName(names[label], names[shortLabel[label]], 28) : nameElement(names[label]);
    return button(text, () => this.chooseFunction(label), { className: "link", title: names[label] });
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
