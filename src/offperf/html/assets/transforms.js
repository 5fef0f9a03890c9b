// The controls of the stack transforms: switches, the list of those in force, and the menu of a function.

class TransformBar {
  constructor(profile, page) {
    Object.assign(this, { profile, page });
    const titles = { "my-code": "My code", "fold-recursion": "Fold recursion", "short-names": "Short names" };
    this.switches = Object.entries(titles).map(([value, text]) =>
      button(text, () => page.toggle(value), { value, title: SWITCH_OPTIONS[value] }),
    );
    const showsInlines = () => this.inlines.getAttribute("aria-pressed") === "true";
    this.inlines = button("Inlines", () => page.change({ inline: !showsInlines() }), {
      title: "Show inlined functions as boxes",
    });
    this.inlines.hidden = !profile.frameHost.some(Boolean);
    find("#switches").append(this.switches[0], this.inlines, ...this.switches.slice(1));
    find("#option").append(
      ...Object.entries(PATTERN_OPTIONS).map(([value, title]) =>
        Object.assign(element("option", `--${value}`), { value, title }),
      ),
    );
    find("#pattern").oninput = ({ target }) => target.setCustomValidity("");
    find("#pattern").onkeydown = (event) => event.key === "Enter" && this.addTyped(event.target);
  }

  addTyped(input) {
    if (!input.value) return;
    if (!isUsablePattern(this.profile, input.value)) {
      input.setCustomValidity("This is no regular expression. Put a \\ before a literal ( [ * or +.");
      return void input.reportValidity();
    }
    this.page.add(find("#option").value, input.value);
    input.value = "";
  }

  show({ transforms }, stacks) {
    const { profile, page } = this;
    for (const made of this.switches) made.setAttribute("aria-pressed", isOn(transforms, made.value));
    this.inlines.setAttribute("aria-pressed", stacks.inline ?? profile.frameIsUnwound.includes(1));
    const fixed = (profile.command?.fixed ?? []).map((word) =>
      Object.assign(element("li", element("code", word)), { title: "The page was made with this option" }),
    );
    const chips = transforms
      .filter(([option]) => option in PATTERN_OPTIONS)
      .map((transform) => {
        const [option, pattern] = transform;
        const remove = button(
          "×",
          () => page.change({ transforms: transforms.filter((other) => other !== transform) }),
          { ariaLabel: `Remove --${option} ${pattern}` },
        );
        return Object.assign(element("li", element("code", `--${option} ${pattern}`), remove), {
          title: `${PATTERN_OPTIONS[option]}: ${pattern}`,
        });
      });
    find("#chips").replaceChildren(...fixed, ...chips);
  }
}

class FunctionMenu {
  constructor(profile, page) {
    Object.assign(this, { profile, page, menu: find("#menu") });
    addEventListener("pointerdown", ({ target }) => this.menu.contains(target) || this.close());
    this.menu.onkeydown = (event) => {
      const items = [...this.menu.querySelectorAll("button")];
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) items.at((items.indexOf(event.target) + step) % items.length).focus();
      else if (event.key === "Escape" || event.key === "Tab") this.close();
      else return;
      event.preventDefault();
    };
  }

  /** Patterns are matched with whole names, so a shortened one stands for all that it was shortened from. */
  patternFor(label) {
    const { names, shortLabel } = this.profile;
    const [isSame, isShort] = [this.profile.sameFunction(label), isOn(this.page.view.transforms, "short-names")];
    const used = [...new Set(this.profile.frameLabel)].filter((own) => isSame[isShort ? shortLabel[own] : own]);
    const patterns = [...new Set(used.map((own) => escapedPattern(names[own])))];
    return patterns.length > 1 ? `^(${patterns.join("|")})$` : `^${patterns[0] ?? escapedPattern(names[label])}$`;
  }

  /** Pairs of a title and what it does. */
  actions(label) {
    const { profile, page } = this;
    const transform = (option) => () => page.add(option, this.patternFor(label));
    const frame = page.stacks.frameLabel.indexOf(label);
    const binary = frame < 0 ? "" : profile.paths[profile.frameBinary[frame]];
    const ofSymbol = [
      ["Focus on its samples", transform("focus")],
      ["Drop its samples", transform("without")],
      ["Hide it", transform("hide-frames")],
      ["Start stacks at it", transform("root-at")],
    ];
    return [
      ["Show all its callers", () => page.change({ label, direction: "callers", zoom: [] })],
      ["Show all its callees", () => page.change({ label, direction: "callees", zoom: [] })],
      ...(profile.isSymbol(label) ? ofSymbol : []),
      ...(binary
        ? [[`Hide all of ${profile.binaryOf(label)}`, () => page.add("hide-frames", `^${escapedPattern(binary)}$`)]]
        : []),
      [isOn(page.view.transforms, "my-code") ? "Show all code" : "Show only my code", () => page.toggle("my-code")],
    ];
  }

  open(label, x, y) {
    const items = this.actions(label).map(([title, act]) =>
      button(title, () => (this.close(), act()), { role: "menuitem" }),
    );
    this.opener = document.activeElement;
    this.menu.replaceChildren(element("div.named", nameElement(this.profile.names[label])), ...items);
    [this.menu.hidden, find("#tooltip").hidden] = [false, true];
    placeNear(this.menu, x, y);
    items[0].focus({ preventScroll: true });
  }

  close() {
    if (this.menu.hidden) return;
    this.menu.hidden = true;
    this.opener?.focus({ preventScroll: true });
  }
}
