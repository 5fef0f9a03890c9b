// What a box looks like and says: by its kind of code, or in a comparison by how it changed.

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
    const names = [...this.profile.kinds, "match", "level", "slower", "faster"];
    this.colors = Object.fromEntries(names.map((name) => [name, themeValue(`--box-${name}`).split(" ")]));
    for (const kind of ["inlined", "kernel"]) document.body.style.setProperty(`--tag-${kind}`, this.colors[kind][0]);
    const { slower, level, faster } = this.colors;
    const used = this.profile.kinds.filter((_, kind) => this.profile.kind.includes(kind));
    const entries = this.profile.comparison
      ? [["less", faster.at(-1)], ["within noise", level[0]], ["more", slower.at(-1)]]
      : used.map((kind) => [kind, this.colors[kind][0]]);
    find("#legend").replaceChildren(
      ...entries.map(([name, color]) => {
        const swatch = element("i");
        swatch.style.background = color;
        return element("li", swatch, name);
      }),
    );
  }

  color(box) {
    if (this.profile.comparison) return this.changeColor(box);
    const colors = this.colors[this.profile.kindOf(box.label)];
    return colors[this.shades[box.label] % colors.length];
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
  figures(box, root, event) {
    const weight = (side) => `${amount(event, box.period[side])}, ${counted(box.samples[side], "sample")}`;
    if (this.profile.comparison) {
      const [before, after] = box.period;
      const change = `${amountChange(event, after - before)} (${relativeChange(before, after)})`;
      return [["Before", weight(0)], ["After", weight(1)], ["Change", change]];
    }
    const figures = [["Total", `${percent(box.period[0], root.period[0])}, ${weight(0)}`]];
    if (box.own?.[0]) figures.push(["Here", `${percent(box.own[0], root.period[0])}, ${amount(event, box.own[0])}`]);
    return figures;
  }
}
