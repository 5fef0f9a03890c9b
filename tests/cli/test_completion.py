import subprocess

import pytest

from support.command import run_offperf
from support.programs import require


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("scr", "script"), ("script --show-te", "--show-text-poke-events"), ("report -i my", "my.data")],
)
def test_bash_completes_commands_options_and_files(tmp_path, typed, offered):
    (tmp_path / "my.data").touch()
    (tmp_path / "completion").write_text(run_offperf("completion", "bash").stdout)
    press_tab = f"""
        source completion
        COMP_WORDS=(offperf {typed}) COMP_CWORD={len(typed.split())}
        $(complete -p offperf | sed -E 's/.*-F ([^ ]+).*/\\1/')
        echo "${{COMPREPLY[@]}}"
    """

    done = subprocess.run([require("bash"), "-c", press_tab], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert done.stdout.split() == [offered]
