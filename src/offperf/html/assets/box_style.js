// What a box looks like and says: by its kind of code, by its threads' state, or in a comparison by how it changed.

const NOISE_DEVIATIONS = 3;

class BoxStyle {
  constructor(profile) {
    this.profile = profile;
    this.shades = profile.names.map((name) => {
      let hash = 0;
      for (let i = 0; i < name.length; i += 1 + (name.length >> 4)) hash = (hash * 31 + name.charCodeAt(i)) % 65521;
      return hash;
    });
  }

  readTheme() {
    const names = [...this.profile.kinds, "match", "level", "slower", "faster", "states"];
    this.colors = Object.fromEntries(names.map((name) => [name, themeValue(`--box-${name}`).split(" ")]));
    this.stateMarks = stateColors();
    for (const kind of ["inlined", "kernel"]) document.body.style.setProperty(`--tag-${kind}`, this.colors[kind][0]);
  }

  showLegend({ tree, states }) {
    const { profile, colors } = this;
    const kinds = new Set(tree.label.map((label) => profile.kind[label]));
    let entries = profile.kinds.filter((_, kind) => kinds.has(kind)).map((kind) => [kind, colors[kind][0]]);
    if (states)
      entries = profile.stateNames
        .map((name, state) => [name, colors.states[state]])
        .filter((_, state) => states[state][0]);
    if (profile.comparison)
      entries = [
        ["less", colors.faster.at(-1)],
        ["within noise", colors.level[0]],
        ["more", colors.slower.at(-1)],
      ];
    find("#legend").replaceChildren(...entries.map(legendItem));
  }

  color(box) {
    if (this.profile.comparison) return this.changeColor(box);
    const kind = this.profile.kindOf(box.label);
    if (box.states && kind !== "thread") return this.colors.states[box.states.indexOf(Math.max(...box.states))];
    return this.colors[kind][this.shades[box.label] % this.colors[kind].length];
  }

  changeColor({ period: [before, after], samples }) {
    const variance = (samples[0] && before ** 2 / samples[0]) + (samples[1] && after ** 2 / samples[1]);
    if (Math.abs(after - before) <= NOISE_DEVIATIONS * Math.sqrt(variance)) return this.colors.level[0];
    const colors = after > before ? this.colors.slower : this.colors.faster;
    const strength = Math.abs(after - before) / Math.max(before, after);
    return colors[Math.min(Math.floor(strength * (colors.length + 1)), colors.length - 1)];
  }

  place(box) {
    const kind = this.profile.kindOf(box.label);
    if (kind === "thread") return box.parent ? "thread" : "everything selected";
    return this.profile.binaryOf(box.label) + (kind === "inlined" ? ", inlined" : "");
  }

  /** Pairs of a heading and its figures. */
  figures(box, event) {
    const weight = (side) => `${amount(event, box.period[side])}, ${counted(box.samples[side], "sample")}`;
    if (this.profile.comparison) {
      const [before, after] = box.period;
      const change = `${amountChange(event, after - before)} (${relativeChange(before, after)})`;
      return [
        ["Before", weight(0)],
        ["After", weight(1)],
        ["Change", change],
      ];
    }
    const share = (period) => percent(period, box.sides[0].total[0]);
    const figures = [["Total", `${share(box.period[0])}, ${box.states ? duration(box.period[0]) : weight(0)}`]];
    if (box.own?.[0]) figures.push(["Here", `${share(box.own[0])}, ${amount(event, box.own[0])}`]);
    box.states?.forEach(
      (period, state) => period && figures.push([capitalised(this.profile.stateNames[state]), duration(period)]),
    );
    return figures;
  }
}
