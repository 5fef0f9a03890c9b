"""Chooses the ways to find user frames beyond the recorded chains."""

from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.user_chains import UserChains


def user_chains(profile: ResolvedProfile) -> list[UserChains]:
    return []
