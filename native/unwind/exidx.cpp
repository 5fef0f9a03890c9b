#include "unwind/exidx.hpp"

namespace offperf {
namespace {

constexpr u64 kEntrySize = 8;
constexpr u32 kCannotUnwind = 1, kCompact = 1u << 31;
constexpr u8 kFinish = 0xb0;

// A word that holds a signed 31-bit distance from itself.
u32 pointed_to(u64 word_vaddr, u32 word) {
    return static_cast<u32>(word_vaddr) + ((word & ~kCompact) | (word << 1 & kCompact));
}

// The offset of the last entry that starts at or before the address.
std::optional<u64> find_entry(const Cursor& table, u64 table_vaddr, u64 elf_vaddr) {
    u64 low = 0, high = table.end() / kEntrySize;
    while (low < high) {
        u64 middle = low + (high - low) / 2, offset = middle * kEntrySize;
        if ((pointed_to(table_vaddr + offset, table.peek<u32>(offset)) & ~1u) <= elf_vaddr) low = middle + 1;
        else high = middle;
    }
    return low ? std::optional((low - 1) * kEntrySize) : std::nullopt;
}

// The instructions are packed into words, from the most significant byte down.
std::vector<u8> read_instructions(Cursor words) {
    u32 word = words.read<u32>(), bytes_in_word = 3, more_words = 0;
    if (!(word & kCompact)) {
        // That was a personality routine. Those of GCC and LLVM go on with a count and the same instructions.
        word = words.read<u32>();
        more_words = word >> 24;
    } else if (u32 model = word >> 24 & 0x7f) {
        if (model > 2) words.fail("an unwinding entry has an unknown model");
        bytes_in_word = 2, more_words = word >> 16 & 0xff;
    }
    std::vector<u8> instructions;
    for (;; word = words.read<u32>(), bytes_in_word = 4) {
        while (bytes_in_word--) instructions.push_back(static_cast<u8>(word >> 8 * bytes_in_word));
        if (!more_words--) return instructions;
    }
}

// How many bytes an instruction takes off the stack, if that is all that matters of it.
u32 bytes_skipped(u8 op, Cursor& operands) {
    if (op < 0x40) return 4 * op + 4;
    if (op < 0x80) return 0 - (4u * (op & 0x3f) + 4);
    if (op == 0xb2) return static_cast<u32>(0x204 + 4 * operands.uleb());
    if (op == 0xb4) return 4;  // The authentication code of the return address.
    if (op == 0xb5) return 0;
    // The rest pop vector registers. The oldest way to save those leaves a spare word.
    if (op == 0xb3) return 8 * (operands.read<u8>() & 15) + 12;
    if (op >= 0xb8 && op < 0xc0) return 8 * (op & 7) + 12;
    if (op == 0xc6 || op == 0xc8 || op == 0xc9) return 8 * (operands.read<u8>() & 15) + 8;
    if ((op >= 0xc0 && op < 0xc6) || (op >= 0xd0 && op < 0xd8)) return 8 * (op & 7) + 8;
    if (op != 0xc7) operands.fail("an unwinding instruction is unknown");
    u32 size = 0;
    for (u32 list = operands.read<u8>() & 15; list; list >>= 1) size += 4 * (list & 1);
    return size;
}

std::optional<FrameRules> run(Cursor instructions, ArmFrame& frame) {
    u32 popped = 0;
    auto pop = [&](u32 list) { frame.pop(list), popped |= list; };
    while (!instructions.at_end()) {
        u8 op = instructions.read<u8>();
        if (op == kFinish) break;
        if (op >> 4 == 0x8) {
            u32 list = (op & 15) << 12 | instructions.read<u8>() << 4;
            if (!list) return std::nullopt;  // The function refuses to be unwound.
            pop(list);
        } else if (op >> 4 == 0x9) {
            frame[kArmSp] = frame[op & 15];
        } else if (op >> 4 == 0xa) {
            pop(((2u << (op & 7)) - 1) << 4 | (op & 8 ? 1u << kArmLr : 0));
        } else if (op == 0xb1) {
            pop(instructions.read<u8>() & 15);
        } else {
            frame[kArmSp] = frame[kArmSp].plus(bytes_skipped(op, instructions));
        }
    }
    bool pops_pc = popped >> kArmPc & 1;
    return frame.returning_to(frame[pops_pc ? kArmPc : kArmLr], pops_pc && popped >> kArmLr & 1);
}

}  // namespace

std::optional<FrameRules> exidx_rules(const BinaryCode& code, u64 elf_vaddr, ArmFrame frame) {
    Cursor table = code.cursor_of(code.exidx);
    std::optional<u64> entry = find_entry(table, code.exidx.elf_vaddr, elf_vaddr);
    if (!entry) return std::nullopt;
    u64 offset = *entry + 4;
    u32 word = table.peek<u32>(offset);
    if (word == kCannotUnwind) return std::nullopt;
    std::vector<u8> instructions = read_instructions(
        word & kCompact ? table.at(offset).window(4) : code.cursor_at(pointed_to(code.exidx.elf_vaddr + offset, word)));
    return run(Cursor({instructions.data(), instructions.size()}, false), frame);
}

}  // namespace offperf
