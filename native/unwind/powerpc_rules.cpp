#include "unwind/powerpc_rules.hpp"

namespace offperf {
namespace {

constexpr unsigned kReadAhead = 256, kReadBehind = 24;

struct Instruction {
    u32 word;

    u32 opcode() const { return word >> 26; }
    u32 first_register() const { return word >> 21 & 31; }
    bool is_branch() const { return opcode() == 16 || opcode() == 18 || (opcode() == 19 && (word & 0x3fe) == 0x20); }
    bool is_call() const { return is_branch() && word & 1; }
    bool is_jump() const { return (word & 0xfc000003) == 0x48000000; }
    bool is_return() const { return (word & 0xfc0007ff) == 0x4c000020; }
    bool is_computed_jump() const { return word == 0x4e800420; }
    bool aims_at_r12() const { return word == 0x7d8903a6; }
    bool reads_link() const { return (word & 0xfc1fffff) == 0x7c0802a6; }
    bool sets_link() const { return (word & 0xfc1fffff) == 0x7c0803a6; }
    // stdu, stwu, stdux or stwux of the stack pointer itself.
    bool makes_frame() const {
        return (word & 0xffff0003) == 0xf8210001 || word >> 16 == 0x9421 || (word & 0xffff077f) == 0x7c21016a ||
               (word & 0xffff07ff) == 0x7c21016e;
    }
    // addi, ld, lwz or mr into the stack pointer.
    bool drops_frame() const {
        bool writes_first = opcode() == 14 || opcode() == 32 || opcode() == 58;
        return (writes_first && first_register() == 1) || (word & 0xfc1f07ff) == 0x7c010378;
    }
    bool stores_r0() const { return (opcode() == 36 || opcode() == 62) && (word >> 16 & 0x3ff) == 1; }
    bool loads_from_stack() const { return (opcode() == 32 || opcode() == 58) && (word >> 16 & 31) == 1; }
};

std::optional<Instruction> instruction_at(const BinaryCode& code, u64 file_offset) {
    if (file_offset > code.file.size || code.file.size - file_offset < 4) return std::nullopt;
    return Instruction{Cursor(code.file, code.big_endian).peek<u32>(file_offset)};
}

// Whether such an instruction has run since the last branch, or is that branch.
bool has_just_run(const BinaryCode& code, u64 file_offset, bool (Instruction::*is_wanted)() const) {
    for (unsigned back = 1; back <= kReadBehind; ++back) {
        std::optional<Instruction> earlier = instruction_at(code, file_offset - 4 * back);
        if (!earlier || !earlier->word) break;
        if ((*earlier.*is_wanted)()) return true;
        // A conditional branch may be passed, as between a comparison and the prologue that follows it.
        if (earlier->is_branch() && (earlier->opcode() != 16 || earlier->is_call())) break;
    }
    return false;
}

}  // namespace

bool is_powerpc_fibre_root(const BinaryCode& code, u64 file_offset) {
    std::optional<Instruction> earlier = instruction_at(code, file_offset - 4);
    return earlier && earlier->word >> 16 == 0x429f && (earlier->word & 0xffff) > 5;
}

std::optional<FrameRules> powerpc_rules(const UnwindAbi& abi, const BinaryCode& code, u64 file_offset, bool has_cfi) {
    const Rule in_link{Rule::kRegisterOffset, kHighLinkSlot}, in_slot{Rule::kAtCfaOffset, 0, abi.chain_link_offset};
    auto rules = [&](bool has_frame, const Rule& return_address) {
        return FrameRules{{has_frame ? Rule::kAtRegisterOffset : Rule::kRegisterOffset, abi.stack_pointer}, return_address, {}};
    };
    // 32-bit code calls the next instruction to learn its own address, which this reading does not follow.
    if (has_cfi && abi.word_size == 4) return std::nullopt;
    bool has_frame = false, will_read_link = false;
    u32 loaded = 0;
    Rule return_address = in_link;
    u64 at = file_offset;
    for (unsigned count = 0; count < kReadAhead; ++count, at += 4) {
        std::optional<Instruction> next = instruction_at(code, at);
        if (!next || !next->word) break;
        if (next->is_call()) {
            if (has_cfi && !has_just_run(code, file_offset, &Instruction::makes_frame)) break;
            bool is_about_to_store = has_just_run(code, file_offset, &Instruction::reads_link) &&
                                     !has_just_run(code, file_offset, &Instruction::stores_r0);
            return rules(true, will_read_link || is_about_to_store ? in_link : in_slot);
        }
        // A linker's stub, like a tail call through a pointer, ends in a jump to r12.
        if (next->is_computed_jump() && !has_just_run(code, at, &Instruction::aims_at_r12)) break;
        // A prologue may call a helper that saves registers, and then only CFI knows where the return address is.
        bool is_own_prologue = next->makes_frame() && at == file_offset + 4 * count;
        if (is_own_prologue && has_cfi && has_just_run(code, file_offset, &Instruction::is_call)) break;
        if (next->is_return() || next->is_computed_jump() || next->makes_frame()) return rules(has_frame, return_address);
        has_frame |= next->drops_frame();
        will_read_link |= next->reads_link();
        if (next->loads_from_stack()) loaded |= 1u << next->first_register();
        if (next->sets_link() && !will_read_link) {
            bool is_loaded_first = loaded >> next->first_register() & 1;
            return_address = is_loaded_first ? in_slot : Rule{Rule::kRegisterOffset, next->first_register()};
        }
        if (next->is_jump()) at += (next->word & 0x01fffffc) - u64{next->word & 0x02000000} - 4;
    }
    return std::nullopt;
}

}  // namespace offperf
