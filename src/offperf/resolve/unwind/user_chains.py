"""User frames that a sample's recorded chain lacks."""

from typing import NamedTuple

from offperf.model.columns import I64, U8, U64


class UserChains(NamedTuple):
    """Those of `samples[i]` are `starts[i]:starts[i + 1]`, innermost first. `samples` are a batch's rows."""

    samples: I64
    starts: I64
    addresses: U64
    kinds: U8
    """An AddressKind for each address."""
    ends: U8
    """A StackEnd for each sample."""
    follow_leaf: bool = False
    """The frames go in after the recorded chain's first user frame; otherwise they replace its user part."""
