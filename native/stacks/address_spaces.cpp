#include "stacks/address_spaces.hpp"

#include <algorithm>

namespace offperf {

void AddressSpaces::replay_to(i64 position) {
    if (position < position_) {
        spaces_.clear();
        applied_ = 0;
        kernel_version_ = ++version_;
    }
    while (applied_ < changes_.size() && changes_[applied_].position <= position) apply(changes_[applied_++]);
    next_change_at_ = applied_ < changes_.size() ? changes_[applied_].position : INT64_MAX;
}

void AddressSpaces::apply(const SpaceChange& change) {
    Space& space = spaces_[change.space];
    space.version = ++version_;
    if (change.space <= kKsymbolSpace) kernel_version_ = version_;
    has_ksymbols_ |= change.space == kKsymbolSpace;
    if (change.action == SpaceChange::kCopy) {
        space.pieces = spaces_[change.value].pieces;
        return;
    }
    if (change.end <= change.start) return;
    if (!space.pieces) space.pieces = std::make_shared<Pieces>();
    if (space.pieces.use_count() > 1) space.pieces = std::make_shared<Pieces>(*space.pieces);
    Pieces& pieces = *space.pieces;
    for (u64 cut : {change.start, change.end}) {
        auto after = pieces.lower_bound(cut);
        if (after == pieces.begin()) continue;
        Piece& before = std::prev(after)->second;
        if (before.end <= cut) continue;
        pieces.emplace_hint(after, cut, before);
        before.end = cut;
    }
    auto after = pieces.erase(pieces.lower_bound(change.start), pieces.lower_bound(change.end));
    if (change.value >= 0) pieces.emplace_hint(after, change.start, Piece{change.end, change.value});
}

AddressSpaces::Hit AddressSpaces::search(i32 pid, u64 address) const {
    u64 start = 0, end = UINT64_MAX;
    i32 mapping = -1;
    if (auto space = spaces_.find(pid); space != spaces_.end() && space->second.pieces) {
        const Pieces& pieces = *space->second.pieces;
        auto after = pieces.upper_bound(address);
        if (after != pieces.end()) end = after->first;
        if (after != pieces.begin()) {
            const auto& [piece_start, piece] = *std::prev(after);
            if (address < piece.end) start = piece_start, end = piece.end, mapping = piece.mapping;
            else start = piece.end;
        }
    }
    return {start, end - start, version_, pid, mapping};
}

u64 AddressSpaces::version(i32 pid) {
    auto space = spaces_.find(pid);
    return std::max(kernel_version_, space == spaces_.end() ? 0 : space->second.version);
}

}  // namespace offperf
