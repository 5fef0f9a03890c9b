#include "unwind/back_chain.hpp"

namespace offperf {
namespace {

constexpr size_t kLinkEntry = 1, kSlotEntry = 2;

bool returns_into(const ProcessCode& process, u64 return_address, u64 pc, const Site& site) {
    if (process.spaces.find(process.pid, return_address - 1) != process.spaces.find(process.pid, pc)) return false;
    return process.site_at(return_address, false).function_vaddr == site.function_vaddr;
}

}  // namespace

bool drop_false_callers(const ProcessCode& process, std::vector<u64>& chain) {
    if (chain.size() <= kLinkEntry) return false;
    const Site& site = process.site_at(chain[0], true);
    if (!site.rules || site.is_signal_trampoline()) return false;
    const Rule &cfa = site.rules->cfa, &return_address = site.rules->return_address;
    bool has_frame = cfa.kind != Rule::kRegisterOffset || cfa.source != process.abi.stack_pointer || cfa.offset;
    bool is_stored = return_address.kind != Rule::kRegisterOffset;
    bool is_in_link = !is_stored && return_address.source == kHighLinkSlot;

    // Between copying the link register and making a call, a function still has its caller there.
    bool link_is_false = (has_frame && is_stored) || (!is_in_link && returns_into(process, chain[kLinkEntry], chain[0], site));
    // Without a frame of its own, the slot that the kernel read is the caller's, and names the next caller.
    bool slot_is_false = has_frame && !is_stored && chain.size() > kSlotEntry;
    if (slot_is_false) chain.erase(chain.begin() + kSlotEntry);
    if (link_is_false) chain.erase(chain.begin() + kLinkEntry);
    return link_is_false || slot_is_false;
}

}  // namespace offperf
