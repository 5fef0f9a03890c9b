#include "unwind/cfi_program.hpp"

#include <algorithm>
#include <array>

namespace offperf {
namespace {

constexpr size_t kMaxRememberedStates = 256;

enum Op : u8 {
    kNop, kSetLoc, kAdvanceLoc1, kAdvanceLoc2, kAdvanceLoc4, kOffsetExtended, kRestoreExtended, kUndefined,
    kSameValue, kRegister, kRememberState, kRestoreState, kDefCfa, kDefCfaRegister, kDefCfaOffset, kDefCfaExpression,
    kExpression, kOffsetExtendedSf, kDefCfaSf, kDefCfaOffsetSf, kValOffset, kValOffsetSf, kValExpression,
    kNegateRaStateWithPc = 0x2c, kNegateRaState, kArgsSize, kNegativeOffsetExtended,
    // These hold an operand in their low six bits.
    kAdvanceLoc = 0x40, kOffset = 0x80, kRestore = 0xc0,
};

constexpr u64 kPowerPcLinkRegister = 65;
constexpr u32 kSlotCount = kRegisterCount;

struct State {
    Rule cfa;
    std::array<Rule, kSlotCount> registers;
};

class Program {
public:
    Program(const Cie& cie, u64 function_vaddr, u64 section_vaddr)
        : cie_(cie), location_(function_vaddr), section_vaddr_(section_vaddr) {}

    FrameRules rules_at(Cursor instructions, u64 wanted) {
        run(cie_.instructions, wanted);
        initial_ = state_;
        run(instructions, wanted);
        if (state_.cfa.kind == Rule::kUnchanged) code_.fail("a function has no rule for its frame address");

        u32 return_column = slot_of(cie_.return_column);
        FrameRules rules{state_.cfa, state_.registers[return_column], {}, cie_.signal_frame};
        if (rules.return_address.kind == Rule::kUnchanged) rules.return_address = {Rule::kRegisterOffset, return_column};
        for (u32 number = 0; number < kRegisterCount; ++number)
            if (number != return_column && state_.registers[number].kind != Rule::kUnchanged)
                rules.changed.push_back({number, state_.registers[number]});
        return rules;
    }

private:
    void run(Cursor instructions, u64 wanted) {
        code_ = instructions;
        while (!code_.at_end() && location_ <= wanted) step(code_.read<u8>());
    }

    // kSlotCount for a register whose rule is not kept.
    u32 slot_of(u64 number) const {
        if (number < kLowRegisters) return static_cast<u32>(number);
        if (number == kPowerPcLinkRegister) return kHighLinkSlot;
        return number == cie_.return_column ? kHighReturnSlot : kSlotCount;
    }
    u32 read_register() { return slot_of(code_.uleb()); }
    Cursor read_block() { return code_.window(code_.uleb()); }
    i64 scaled(u64 factor) const { return static_cast<i64>(factor * static_cast<u64>(cie_.data_alignment)); }
    void advance(u64 steps) { location_ += steps * cie_.code_alignment; }
    void set(u32 number, const Rule& rule) {
        if (number < kSlotCount) state_.registers[number] = rule;
    }
    void restore(u32 number) {
        if (number < kSlotCount) state_.registers[number] = initial_.registers[number];
    }

    void step(u8 op) {
        u8 operand = op & 0x3f;
        switch (op < kAdvanceLoc ? op : op - operand) {
        case kAdvanceLoc: return advance(operand);
        case kAdvanceLoc1: return advance(code_.read<u8>());
        case kAdvanceLoc2: return advance(code_.read<u16>());
        case kAdvanceLoc4: return advance(code_.read<u32>());
        case kSetLoc:
            location_ = read_encoded_pointer(code_, cie_.pointer_encoding, cie_.word_size, section_vaddr_);
            return;
        case kOffset: return set(slot_of(operand), {Rule::kAtCfaOffset, 0, scaled(code_.uleb())});
        case kRestore: return restore(slot_of(operand));
        case kRestoreExtended: return restore(read_register());
        case kDefCfa: state_.cfa = {Rule::kRegisterOffset, read_register(), static_cast<i64>(code_.uleb())}; return;
        case kDefCfaSf: state_.cfa = {Rule::kRegisterOffset, read_register(), scaled(code_.sleb())}; return;
        case kDefCfaRegister: state_.cfa = {Rule::kRegisterOffset, read_register(), state_.cfa.offset}; return;
        case kDefCfaOffset: state_.cfa.offset = static_cast<i64>(code_.uleb()); return;
        case kDefCfaOffsetSf: state_.cfa.offset = scaled(code_.sleb()); return;
        case kDefCfaExpression: state_.cfa = {Rule::kExpression, 0, state_.cfa.offset, read_block()}; return;
        case kRememberState:
            if (remembered_.size() == kMaxRememberedStates) code_.fail("too many states are remembered");
            return remembered_.push_back(state_);
        case kRestoreState:
            if (remembered_.empty()) code_.fail("no state was remembered");
            state_ = remembered_.back();
            return remembered_.pop_back();
        case kArgsSize: code_.uleb(); return;
        // Whether a return address is signed need not be followed: every one has its signature removed.
        case kNegateRaState:
        case kNegateRaStateWithPc:
        case kNop: return;
        }
        u32 number = read_register();
        set(number, read_rule(op));
    }

    Rule read_rule(u8 op) {
        switch (op) {
        case kUndefined: return {Rule::kUndefined};
        case kSameValue: return {};
        case kRegister: return {Rule::kRegisterOffset, read_register()};
        case kOffsetExtended: return {Rule::kAtCfaOffset, 0, scaled(code_.uleb())};
        case kOffsetExtendedSf: return {Rule::kAtCfaOffset, 0, scaled(code_.sleb())};
        case kNegativeOffsetExtended: return {Rule::kAtCfaOffset, 0, scaled(0 - code_.uleb())};
        case kValOffset: return {Rule::kCfaOffset, 0, scaled(code_.uleb())};
        case kValOffsetSf: return {Rule::kCfaOffset, 0, scaled(code_.sleb())};
        case kExpression: return {Rule::kAtExpression, 0, 0, read_block()};
        case kValExpression: return {Rule::kExpression, 0, 0, read_block()};
        }
        code_.fail("a call frame instruction is unknown");
    }

    const Cie& cie_;
    u64 location_;
    u64 section_vaddr_;
    Cursor code_;
    State state_;
    State initial_;
    std::vector<State> remembered_;
};

}  // namespace

FrameRules run_cfi_program(const Cie& cie, Cursor instructions, u64 function_vaddr, u64 wanted_vaddr,
                           u64 section_vaddr) {
    return Program(cie, function_vaddr, section_vaddr).rules_at(instructions, wanted_vaddr);
}

}  // namespace offperf
