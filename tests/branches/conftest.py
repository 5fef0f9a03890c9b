"""A small program, and recordings of the branches that it takes."""

import pytest

from offperf.perfdata.attr import BRANCH_ANY
from offperf.perfdata.attr import SampleField as F
from support.assembled import Program, function
from support.builder import BASIC, MARK_USER

SOURCE = (
    function("outer", "nop; up: call main; above: ret")
    + function("main", "nop; site: call work; back: nop; done: ret")
    + function("work", "xor %eax, %eax; top: inc %eax; cmp $3, %eax; again: jne top; leave_: ret")
)
_PREDICTED, _MISPREDICTED = 2, 1
_TYPES = {"again": 1, "site": 4, "leave_": 6}


class Branching(Program):
    def recording(self, *samples, name="perf.data", branch_type=BRANCH_ANY, callers=()):
        """A sample is where it fell and its branches, the oldest first, as in `site>work:5 again>top:3! @top`.

        The number is the cycles, and `!` marks a misprediction.
        """
        fields = BASIC | F.BRANCH_STACK | (F.CALLCHAIN if callers else 0)
        rec = self.builder(name="cycles", type=0, fields=fields, branch_type=branch_type)
        for time_ns, sample in enumerate(samples, 1):
            *branches, place = sample.split()
            chain = [MARK_USER, *(self[label] for label in (place[1:], *callers))]
            rec.sample(chain[1], time_ns, branches=[self._branch(text) for text in reversed(branches)], chain=chain)
        return "-i", rec.write(self.directory, name), "--symfs", self.directory

    def _branch(self, text):
        source, target, cycles = text.rstrip("!").replace(":", ">").split(">")
        outcome = _MISPREDICTED if text.endswith("!") else _PREDICTED
        return self[source], self[target], outcome | int(cycles) << 4 | _TYPES.get(source, 0) << 20


@pytest.fixture
def program(tmp_path):
    return Branching(tmp_path, "x86_64", SOURCE)
