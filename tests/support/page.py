"""Reading the page as its user does."""

import re
import shlex

import pytest

from support.command import run_offperf

ROW_HEIGHT = 19


def rows_of(tab, selector="#functions tbody tr"):
    """The text of each cell. A long name is given in full, after its tag."""
    read = """rows => rows.map(row => [...row.cells].map(cell => {
        const name = cell.querySelector(".named .name");
        return name ? (cell.querySelector(".tag")?.textContent ?? "") + name.title : cell.textContent;
    }))"""
    return tab.locator(selector).evaluate_all(read)


def type_time(tab, end, seconds):
    """With real keys, since Firefox reports no change of a field that was only filled."""
    tab.locator(end).select_text()
    tab.keyboard.type(seconds)
    tab.keyboard.press("Enter")


def totals(tab):
    return dict(zip(*(tab.locator(f"#totals {part}").all_inner_texts() for part in ("dt", "dd")), strict=True))


def command_of(tab):
    return shlex.split(tab.locator("#command code").text_content())


def at(tab, depth, fraction):
    """The arguments for pointing at the flame graph."""
    box = tab.locator("#flame").evaluate("flame => [flame.clientWidth, flame.scrollTop]")
    return {"position": {"x": box[0] * fraction, "y": (depth + 0.5) * ROW_HEIGHT - box[1]}}


def press(tab, name, within="body"):
    tab.locator(within).get_by_role("button", name=name, exact=True).click()


def choose(tab, function):
    tab.locator("#functions tbody tr").filter(has=tab.get_by_title(function, exact=True)).first.click()


def assert_agrees_with_its_command(tab):
    """Every named function has the figures that the page's own command line prints, and no other is shown."""
    printed, samples = {}, 0
    for line in run_offperf(
        *command_of(tab)[1:], "--children", "-g", "none", "-n", "-q", "-t", ";"
    ).stdout.splitlines():
        if line.strip():
            fields = [field.strip() for field in line.split(";")]
            shares = [field for field in fields[:3] if field.endswith("%")]
            total, own = shares[0], shares[-1]
            count, binary, symbol = [field for field in fields if field not in shares and not field.endswith(" ms")][:3]
            samples += int(count)
            if not re.match(r"0x|0{8}|\[hidden\]", symbol[4:]):
                printed.setdefault((symbol[4:], binary), []).append((float(own[:-1]), float(total[:-1])))
    while tab.locator("#functions .more").is_visible():
        tab.locator("#functions .more").click()
    shown = {}
    names = tab.locator("#functions tbody .name").evaluate_all("names => names.map(name => name.title)")
    for (own, total, _, tagged, binary), name in zip(rows_of(tab), names, strict=True):
        if not re.search(r"\+0x|^\[(hidden|unknown)\]", name):
            name += " (inlined)" if tagged == f"inlined{name}" else ""
            shown[name, binary] = (0.0 if own.startswith("(") else float(own[:-1]), float(total[:-1]))
    assert printed
    assert shown.keys() == printed.keys(), shown.keys() ^ printed.keys()
    # Functions of one name in one binary are one row in the page.
    for key in (key for key, rows in printed.items() if len(rows) == 1):
        assert shown[key] == pytest.approx(printed[key][0], abs=0.011), (key, shown[key], printed[key], command_of(tab))
    assert totals(tab).get("Samples", f"{samples:,}") == f"{samples:,}"
