"""perf's `--time` syntax: spans in seconds, or slices in percent of the recording."""

import re
from typing import NamedTuple

from offperf.model.columns import U64_MASK
from offperf.model.errors import UsageError
from offperf.resolve.profile import ResolvedProfile

_SECONDS = r"\d+(?:\.\d{0,9})?|\.\d{1,9}"
_PERCENT = r"(\d+(?:\.\d*)?)%"
_REMEDY = "Give START,STOP in seconds (either may be empty), or slices such as 10%/2 or 20%-60%."


class TimeRange(NamedTuple):
    first_ns: int
    last_ns: int
    """Included."""


def sampled_range(profile: ResolvedProfile) -> TimeRange:
    """From the header or, if that does not say, from a pass of its own."""
    return TimeRange(*(profile.recording.features.sample_time_range or profile.tally.time_range))


def time_ranges(profile: ResolvedProfile, text: str, *, relative: bool = False) -> list[TimeRange]:
    """With `relative`, seconds count from the first sample."""
    if "%" in text:
        return [_slice(part.strip(), sampled_range(profile), text) for part in text.split(",")]
    origin = sampled_range(profile).first_ns if relative else 0
    return [_span(part, origin, text) for part in text.split()]


def _invalid(text: str, cause: str = "cannot be read") -> UsageError:
    return UsageError(f"the time range '{text}' {cause}", remedy=_REMEDY)


def _nanoseconds(seconds: str) -> int:
    whole, _, fraction = seconds.partition(".")
    return int(whole or 0) * 10**9 + int(fraction.ljust(9, "0"))


def _span(part: str, origin: int, text: str) -> TimeRange:
    match = re.fullmatch(f"({_SECONDS})?(?:,({_SECONDS})?)?", part)
    if not match:
        raise _invalid(text)
    first, last = (_nanoseconds(bound or "0") for bound in match.groups())
    if 0 < last < first:
        raise _invalid(text, "ends before it starts")
    return TimeRange(min(origin + first, U64_MASK), min(origin + last, U64_MASK) if last else U64_MASK)


def _slice(part: str, whole: TimeRange, text: str) -> TimeRange:
    if match := re.fullmatch(f"{_PERCENT}-{_PERCENT}", part):
        start, end = float(match[1]) / 100, float(match[2]) / 100
    elif match := re.fullmatch(rf"{_PERCENT}(?:/(\d+))?", part):
        width, number = float(match[1]) / 100, int(match[2] or 1)
        start, end = width * (number - 1), width * number
    else:
        raise _invalid(text)
    if not 0 <= start < end <= 1 + 1e-9:
        raise _invalid(text, "does not lie within 0% to 100%")
    first, last = (whole.first_ns + int(share * (whole.last_ns - whole.first_ns) + 0.5) for share in (start, end))
    # Neighbouring slices must not share a sample.
    return TimeRange(first, last - 1 if first < last < whole.last_ns else last)
