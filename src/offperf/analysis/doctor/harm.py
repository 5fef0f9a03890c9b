"""How much a finding spoils the answer, which decides its rank and whether it is a problem."""

import re

from offperf.analysis.doctor.result import Finding

_C_LIBRARY = re.compile(r"lib(c|m|pthread|stdc\+\+|c\+\+|gcc_s)[.-]|ld-(musl|linux|2)")
_WEIGHT_OF_AN_UNNAMED_CALLER = 0.1


def is_c_library(name: str) -> bool:
    """Every stack starts in the C or C++ library, and few users can rebuild it."""
    return bool(_C_LIBRARY.match(name))


def harm_of_unnamed(self_percent: float, percent: float, *, callers_matter: bool) -> float:
    """A caller without a name still shows where in the stack it is, and the time of its callees stays right."""
    return self_percent + (_WEIGHT_OF_AN_UNNAMED_CALLER * (percent - self_percent) if callers_matter else 0.0)


def judged(finding: Finding, percent_limit: float) -> Finding:
    """Unless its check says otherwise, a problem harms all that it affects, and a note nothing."""
    harm = finding.harm
    if harm is None:
        harm = finding.percent if finding.is_problem else 0.0
    return finding._replace(harm=harm, is_problem=finding.is_problem and (harm is None or harm >= percent_limit))


def rank(finding: Finding) -> tuple[bool, float, float, str]:
    """A problem whose share is not known, such as a damaged recording, may affect everything."""
    harm = 101.0 if finding.harm is None else finding.harm
    return not finding.is_problem, -round(harm, 6), -(finding.percent or 0.0), finding.subject
