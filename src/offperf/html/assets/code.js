// The panel of one function: its source, its instructions, and its callers and callees.

const NAMED_HOSTS = 3;
const MOST_NEIGHBOURS = 100;
const LINKED_SHARE = 0.05;

const heaviestFirst = (periods) => [...periods].sort((a, b) => b[1] - a[1]);

class CodePanel {
  constructor(profile, page) {
    Object.assign(this, { profile, page, chosenLine: null, body: find("#code .scroll") });
    const tabs = profile.comparison ? { source: TABS.source, calls: TABS.calls } : TABS;
    this.showPressed = makeSwitch(find("#listing"), tabs, (tab) => page.change({ tab }));
    this.texts = new Map();
    for (const [, file, numbers, texts] of profile.excerpts)
      numbers.forEach((number, index) => this.texts.set(`${file}:${number}`, texts[index]));
    find("#focus").onclick = () => page.add("focus", page.menu.patternFor(this.label));
    find("#hide").onclick = () => page.add("hide-frames", page.menu.patternFor(this.label));
    find("#actions").onclick = ({ target }) =>
      page.menu.open(this.label, target.getBoundingClientRect().left, target.getBoundingClientRect().bottom + 4);
  }

  /** `sides` are the weights of the selection, and `stacks` show inlined frames. */
  show(label, sides, stacks) {
    const { profile } = this;
    if (label !== this.label) this.chosenLine = null;
    Object.assign(this, { label, sides, stacks, event: profile.events[this.page.view.event] });
    find("#code-name").replaceChildren(label === null ? "Code" : nameElement(profile.names[label]));
    find("#code-notes").replaceChildren();
    for (const control of ["#listing", "#actions"]) find(control).hidden = label === null;
    for (const control of ["#focus", "#hide"]) find(control).hidden = label === null || !profile.isSymbol(label);
    if (label === null)
      return this.say(
        sides.some((weights) => weights.totalSamples[0]) ? "Choose a function to see its code." : NOTHING_SELECTED,
      );
    this.costs = sides.map((weights) => functionCosts(stacks, weights, label));
    const draw = this.chooseTab();
    if (!this.costs.some((costs) => costs.lines.size))
      return this.say("No selected sample passes through this function.");
    draw();
  }

  say(text) {
    this.body.replaceChildren(element("p.empty", text));
  }

  /** The wanted tab, or if there is nothing to put in it, the next that has. Gives what draws it. */
  chooseTab() {
    const { profile, label, page } = this;
    const isChosen = profile.sameFunction(label);
    const shown = (own) => (isOn(page.view.transforms, "short-names") ? profile.shortLabel[own] : own);
    const compiled = profile.code.filter((code) => isChosen[shown(code.label)]);
    const code = compiled.find((code) => code.label === label) ?? compiled[0];
    const excerpts = profile.excerpts.filter(([own]) => isChosen[shown(own)]);
    const compared = page.hasVerdicts ? profile.comparison?.[page.view.event].functions : null;
    const change = compared?.find((known) => isChosen[shown(known.label)]);
    const hasLines = !profile.comparison && [...this.costs[0].lines.values()].some((line) => line.number);
    const lacks = {
      source: hasLines || change?.lines.some((line) => line.file) ? "" : this.whyNoLines(),
      assembly: code?.instructions.length
        ? ""
        : code?.problem || "The page holds instructions only for the functions with the most Self",
      calls: "",
    };
    for (const made of find("#listing").children)
      Object.assign(made, { disabled: Boolean(lacks[made.value]), title: lacks[made.value] });
    const tab = [page.view.tab, "source", "assembly", "calls"].find((tab) => !lacks[tab]);
    this.showPressed(tab);
    this.lead = [
      this.summary(),
      ...(tab !== page.view.tab && profile.isSymbol(label) ? [element("p.muted", lacks[page.view.tab])] : []),
    ];
    if (tab === "calls") return () => this.drawCalls();
    if (tab === "assembly") return () => this.drawAssembly(code, !lacks.source);
    return () =>
      change
        ? drawListing(this.body, { ...lineChanges(change, this.event), lead: this.lead })
        : this.drawSource(excerpts, code);
  }

  whyNoLines() {
    if (!this.profile.comparison) return "There is no line information for this function.";
    if (!this.page.hasVerdicts) return "Lines are compared only under the options that the page was made with.";
    return "The page holds lines only for the functions that changed most and have line information.";
  }

  summary() {
    const { costs, event, page } = this;
    const [first, last] = [costs[0], costs.at(-1)];
    const figure = (key) =>
      costs.length > 1
        ? `${amount(event, first[key])} → ${amount(event, last[key])}`
        : `${amount(event, first[key])} (${percent(first[key], this.sides[0].total[0])})`;
    const text = element("p", `Self ${figure("own")}`, this.profile.hasStacks ? ` · Total ${figure("total")}` : "");
    const [isChosen, shown] = [this.profile.sameFunction(this.label), new Set(this.stacks.frameLabel)];
    const versions = new Set([...shown].filter((label) => isChosen[label]).map((label) => this.profile.names[label]))
      .size;
    if (versions > 1) text.append(` · ${versions} compiled versions`);
    const hosts = heaviestFirst(last.hosts.size ? last.hosts : first.hosts);
    if (hosts.length)
      text.append(
        " · Inlined into ",
        ...hosts.slice(0, NAMED_HOSTS).flatMap(([host], index) => [index ? ", " : "", page.linkTo(host)]),
      );
    if (hosts.length > NAMED_HOSTS) text.append(` and ${hosts.length - NAMED_HOSTS} more`);
    return text;
  }

  drawSource(excerpts, code) {
    const { profile, page, event } = this;
    const [{ lines, total }] = this.costs;
    const all = new Map(lines);
    for (const [, file, numbers] of excerpts) {
      for (const number of numbers)
        if (!all.has(`${file}:${number}`))
          all.set(`${file}:${number}`, { file, number, own: 0, calls: 0, callees: new Map() });
    }
    const rank = ({ file }) => (file ? (file === excerpts[0]?.[1] ? 0 : file) : Infinity);
    const ordered = [...all.values()].sort((a, b) => rank(a) - rank(b) || a.number - b.number);
    const largest = ordered.reduce((most, line) => Math.max(most, line.own, line.calls), 0);
    const cost = (period) =>
      Object.assign(shareCell(period ? percent(period, total) : "", period / largest), {
        title: period ? amount(event, period) : "",
      });
    const compiled = new Set(code?.origins?.map(([, , file, number]) => `${file}:${number}`));
    const outdented = outdenter([...all.keys()].map((key) => this.texts.get(key)));
    const rows = ordered.map(({ file, number, own, calls, callees }) => {
      const place = `${profile.paths[file]}:${number}`;
      const links = () =>
        heaviestFirst(callees)
          .filter(([, period]) => period >= LINKED_SHARE * total)
          .slice(0, 2)
          .map(([callee]) => page.linkTo(callee, true));
      const text = () =>
        element("td.text", outdented(this.texts.get(`${file}:${number}`)), element("span.links", ...links()));
      return {
        file: profile.paths[file],
        number,
        weight: own + calls,
        chosen: place === this.chosenLine,
        cells: () => [
          cost(own),
          ...(profile.hasStacks ? [cost(calls)] : []),
          element("td.number.muted", number || ""),
          text(),
        ],
        onChoose: compiled.has(place) && (() => this.turnTo("assembly", place)),
      };
    });
    const headers = [
      ["Self", "On the line and in all that is inlined at it, as a share of the function's total"],
      ...(profile.hasStacks ? [["Calls", "In what the line calls"]] : []),
      ["Line"],
      [excerpts.length ? "" : "The text of this source is not in the page"],
    ];
    drawListing(this.body, {
      headers,
      rows: withFileHeadings(rows),
      describe: (period) => percent(period, total),
      lead: this.lead,
    });
  }

  drawAssembly({ instructions, origins, first, problem }, hasSource) {
    const periods = this.sides[0].instructions.subarray(first, first + instructions.length);
    const [whole, largest] = [
      periods.reduce((sum, period) => sum + period, 0),
      periods.reduce((most, period) => Math.max(most, period), 0),
    ];
    const rows = instructions.map(([address, text, origin], index) => {
      const [file, number, ownFile, ownNumber] = origins[origin];
      const [period, place] = [periods[index], `${ownFile}:${ownNumber}`];
      const from = file && origin !== instructions[index - 1]?.[2] ? `${baseName(file)}:${number}` : "";
      return {
        weight: period,
        chosen: place === this.chosenLine,
        cells: () => [
          shareCell(period ? percent(period, whole) : "", period / largest),
          element("td.number.muted", address),
          element("td.number.muted", from),
          element("td.text", text),
        ],
        onChoose: hasSource && ownFile && (() => this.turnTo("source", place)),
      };
    });
    const headers = [
      ["Self", "As a share of the samples that fell in these instructions"],
      ["Address"],
      ["Line"],
      [""],
    ];
    drawListing(this.body, {
      headers,
      rows,
      describe: (period) => percent(period, whole),
      lead: [...this.lead, ...(problem ? [element("p.muted", problem)] : [])],
    });
  }

  turnTo(tab, line) {
    this.chosenLine = line;
    if (tab === this.page.view.tab) this.show(this.label, this.sides, this.stacks);
    else this.page.change({ tab });
    this.body.querySelector('[tabindex="0"]')?.focus({ preventScroll: true });
  }

  drawCalls() {
    const { costs, event, profile, page } = this;
    const figures = (periods) =>
      costs.length > 1
        ? [
            element("td.number", amountChange(event, periods[1] - periods[0])),
            element("td.number.muted", periods.map((period) => amount(event, period)).join(" → ")),
          ]
        : [
            shareCell(percent(periods[0], costs[0].total), periods[0] / costs[0].total),
            element("td.number.muted", amount(event, periods[0])),
          ];
    const section = (title, key, direction) => {
      const labels = [...new Set(costs.flatMap((own) => [...own[key].keys()]))];
      const periodsOf = (label) => costs.map((own) => own[key].get(label) ?? 0);
      labels.sort((a, b) => Math.max(...periodsOf(b)) - Math.max(...periodsOf(a)));
      const lines = labels.slice(0, MOST_NEIGHBOURS).map((label) => {
        const line = element(
          "tr",
          ...figures(periodsOf(label)),
          nameCell({ name: profile.names[label], kind: profile.kindOf(label) }),
        );
        return Object.assign(line, { onclick: () => page.chooseFunction(label) });
      });
      makeRowsNavigable(lines);
      const graph = direction
        ? button("As a graph", () => page.change({ label: this.label, direction, zoom: [] }), { className: "link" })
        : "";
      const shown =
        labels.length > lines.length ? `${title}: the largest ${lines.length} of ${count(labels.length)}` : title;
      return labels.length
        ? [element(`section.${key}`, element("h3", shown, graph), element("table.calls", element("tbody", ...lines)))]
        : [];
    };
    const sections = [
      ...section("Inlined into", "hosts"),
      ...section("Called by", "callers", "callers"),
      ...section("Calls", "callees", "callees"),
    ];
    find("#code-notes").replaceChildren(...this.lead);
    this.body.replaceChildren(...sections);
    this.body.scrollTo(0, 0);
    if (!sections.length)
      this.say(
        profile.hasStacks
          ? "No sample shows a caller or a callee."
          : "The recording has no stacks. Record with -g to see callers.",
      );
  }
}
