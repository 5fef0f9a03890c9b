#include "unwind/unwinder.hpp"

#include <bitset>

#include "stacks/locations.hpp"
#include "unwind/back_chain.hpp"

namespace offperf {
namespace {

constexpr u64 kRegsAbi32 = 1;
constexpr u64 kUserMarker = u64(0) - 512, kLowestMarker = u64(0) - 4095;

std::optional<u64> user_register(const Records& records, const Sample& sample, i32 bit, u32 word_size) {
    u64 mask = records.layout(sample.event).sample_regs_user;
    if (!sample.user_regs_abi || bit < 0 || bit > 63 || !(mask >> bit & 1)) return std::nullopt;
    size_t index = std::bitset<64>(mask & ~(~u64{0} << bit)).count();
    u64 value = records.data().at(sample.user_regs_at + 8 * index).read<u64>();
    return word_size == 4 ? static_cast<u32>(value) : value;
}

struct Leaf {
    u64 pc;
    u64 recorded_caller;  // 0 when the chain has none
};

std::optional<Leaf> user_leaf(const Records& records, const Sample& sample) {
    Cursor chain = records.data().at(sample.chain_at).window(sample.chain_count * 8);
    while (chain.remaining() >= 16)
        if (chain.read<u64>() == kUserMarker) return Leaf{chain.read<u64>(), chain.at_end() ? 0 : chain.read<u64>()};
    return std::nullopt;
}

// The kernel starts another part for the code that a signal interrupted. There are none if other markers follow.
std::vector<std::vector<u64>> user_parts(const Records& records, const Sample& sample) {
    std::vector<std::vector<u64>> parts;
    for (Cursor chain = records.data().at(sample.chain_at).window(sample.chain_count * 8); !chain.at_end();) {
        u64 word = chain.read<u64>();
        if (word == kUserMarker) parts.emplace_back();
        else if (parts.empty()) continue;
        else if (word >= kLowestMarker) return {};
        else parts.back().push_back(word);
    }
    return parts;
}

struct Outcome {
    StackEnd end;
    u32 wanted_size = 0;
};

Outcome unwind_sample(const ProcessCode& process, const Records& records, const Sample& sample, Column<u64>& addresses) {
    const UnwindAbi& abi = process.abi;
    auto value_of = [&](i32 bit) { return user_register(records, sample, bit, abi.word_size); };
    if (!sample.user_regs_abi || !sample.user_stack_size) return {StackEnd::kNoUserState};
    std::optional<u64> pc = value_of(abi.pc_bit);
    // A 32-bit perf asks an AArch64 kernel for the registers of Arm alone.
    if (!pc && abi.has_thumb) pc = value_of(abi.mask_bits.back());
    if (!abi.can_unwind()) {
        if (pc) addresses.push_back(*pc);
        return {StackEnd::kUnsupportedArch};
    }

    Registers registers;
    for (u32 number = 0; number < abi.mask_bits.size(); ++number)
        if (std::optional<u64> value = value_of(abi.mask_bits[number])) registers.set(number, *value);
    std::optional<u64> stack_pointer = registers.get(abi.stack_pointer);
    if (!pc || !*pc || !stack_pointer) return {StackEnd::kNoUserState};

    Bytes bytes = records.data().at(sample.user_stack_at).bytes(sample.user_stack_size);
    StackDump dump(bytes, *stack_pointer, records.data().big_endian());
    Outcome outcome{walk_stack(process, *pc, registers, dump, addresses)};
    u64 reach = dump.missed() ? dump.missed() - dump.start() : dump.size();
    if (outcome.end == StackEnd::kDumpTooSmall && reach < UINT32_MAX - abi.word_size)
        outcome.wanted_size = static_cast<u32>(reach + abi.word_size);
    return outcome;
}

}  // namespace

ProcessCode Unwinder::process_of(const Sample& sample, AddressSpaces& spaces) {
    bool is_compat = sample.user_regs_abi == kRegsAbi32;
    return {is_compat ? compat_ : native_, is_compat ? compat_sites_ : native_sites_, mappings_, spaces, sample.pid};
}

UnwoundStacks Unwinder::unwind(const Records& records, AddressSpaces& spaces, Span<i32> epochs, Span<u64> offsets) {
    UnwoundStacks stacks;
    for (size_t row = 0; row < epochs.size; ++row) {
        Sample sample = records.parse_sample(offsets.at(row));
        spaces.advance_to(epochs[row]);
        size_t before = stacks.addresses.size();
        Outcome outcome = unwind_sample(process_of(sample, spaces), records, sample, stacks.addresses);
        stacks.lengths.push_back(stacks.addresses.size() - before);
        stacks.ends.push_back(static_cast<u8>(outcome.end));
        stacks.wanted_sizes.push_back(outcome.wanted_size);
    }
    return stacks;
}

Column<u64> Unwinder::leaf_callers(const Records& records, AddressSpaces& spaces, Span<i32> epochs,
                                   Span<u64> offsets) {
    Column<u64> callers(epochs.size, 0);
    for (size_t row = 0; row < epochs.size; ++row) {
        Sample sample = records.parse_sample(offsets.at(row));
        ProcessCode process = process_of(sample, spaces);
        const UnwindAbi& abi = process.abi;
        if (!abi.has_link_register()) continue;
        std::optional<u64> link = user_register(records, sample, abi.mask_bits.at(abi.link_register), abi.word_size);
        std::optional<Leaf> leaf = user_leaf(records, sample);
        spaces.advance_to(epochs[row]);
        if (link && leaf) callers[row] = caller_in_link_register(process, leaf->pc, leaf->recorded_caller, *link);
    }
    return callers;
}

CleanedChains Unwinder::clean_chains(const Records& records, AddressSpaces& spaces, Span<i32> epochs,
                                     Span<u64> offsets) {
    CleanedChains cleaned;
    for (size_t row = 0; row < epochs.size; ++row) {
        Sample sample = records.parse_sample(offsets.at(row));
        spaces.advance_to(epochs[row]);
        std::vector<std::vector<u64>> parts = user_parts(records, sample);
        bool changed = false;
        for (std::vector<u64>& part : parts) changed |= drop_false_callers(process_of(sample, spaces), part);
        if (!changed) continue;
        size_t before = cleaned.addresses.size();
        for (const std::vector<u64>& part : parts)
            for (size_t depth = 0; depth < part.size(); ++depth) {
                cleaned.addresses.push_back(part[depth]);
                cleaned.kinds.push_back(depth ? kReturnAddress : kExactAddress);
            }
        cleaned.rows.push_back(row);
        cleaned.lengths.push_back(cleaned.addresses.size() - before);
    }
    return cleaned;
}

}  // namespace offperf
