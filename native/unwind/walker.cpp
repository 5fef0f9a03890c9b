#include "unwind/walker.hpp"

#include "unwind/expression.hpp"

namespace offperf {
namespace {

// A dump holds under 64 KiB, and a frame takes at least a word of it.
constexpr size_t kMaxFrames = 16384;
constexpr u64 kCutMark = UINT64_MAX;
// An address that is further away than these lies on another stack.
constexpr u64 kLargestSignalFrame = 32 << 10, kLargestStack = 64 << 20;
constexpr u64 kNullPages = 64 << 10;

struct Frame {
    u64 pc;
    Registers registers;
    bool running = true;
    // The frame was found through a frame record, which gives only a lower bound for its stack pointer.
    bool stack_pointer_guessed = false;
};

class Walker {
public:
    Walker(const ProcessCode& process, Frame first, StackDump& dump)
        : process_(process), abi_(process.abi), frame_(first), dump_(dump) {}

    StackEnd walk(Column<u64>& addresses) {
        for (size_t depth = 0; depth < kMaxFrames; ++depth) {
            const Site& site = process_.site_at(frame_.pc, frame_.running);
            bool is_after_call = !frame_.running && !site.is_signal_trampoline() && !site.is_fibre_root;
            addresses.push_back((frame_.pc & ~u64{abi_.has_thumb}) - is_after_call);
            if (site.is_last) return site.without_rules;
            dump_.forget_miss();
            const std::optional<FrameRules>& rules = site.rules_for_dumps ? site.rules_for_dumps : site.rules;
            std::optional<StackEnd> end = rules ? leave_by_rules(*rules, site) : leave_without_rules(site);
            if (abi_.marks_cut && (end == StackEnd::kDumpTooSmall || end == StackEnd::kOtherStack))
                addresses.push_back(kCutMark);
            if (end) return *end;
            // Entry code whose CFI claims a caller finds the argument count in its place.
            bool is_entry = site.without_rules == StackEnd::kComplete;
            if (frame_.pc <= 1 || (is_entry && !process_.is_mapped(frame_.pc))) return StackEnd::kComplete;
        }
        return StackEnd::kDepthLimit;
    }

private:
    u64 wrapped(u64 value) const { return abi_.word_size == 4 ? static_cast<u32>(value) : value; }
    u64 stack_pointer() const { return frame_.registers.value(abi_.stack_pointer); }

    // False when the value is not known. The usual rules come first, and std::optional would double their cost.
    bool evaluate(const Rule& rule, u64 cfa, u64& value) {
        if (rule.kind == Rule::kAtCfaOffset) return dump_.read(wrapped(cfa + rule.offset), abi_.word_size, value);
        if (rule.kind == Rule::kRegisterOffset) {
            value = wrapped(frame_.registers.value(rule.source) + rule.offset);
            return frame_.registers.has(rule.source);
        }
        if (rule.kind == Rule::kAtRegisterOffset)
            return frame_.registers.has(rule.source) &&
                   dump_.read(wrapped(frame_.registers.value(rule.source) + rule.offset), abi_.word_size, value);
        if (rule.kind == Rule::kExpression || rule.kind == Rule::kAtExpression) return run_expression(rule, cfa, value);
        value = wrapped(cfa + rule.offset);
        return rule.kind == Rule::kCfaOffset;
    }

    bool run_expression(const Rule& rule, std::optional<u64> cfa, u64& value) {
        auto result = evaluate_frame_expression(rule.expression, cfa, frame_.registers, dump_, abi_.word_size);
        value = result.value_or(0);
        return result && (rule.kind == Rule::kExpression || dump_.read(*result, abi_.word_size, value));
    }

    bool find_frame_address(const FrameRules& rules, u64& cfa) {
        if (rules.cfa.kind == Rule::kExpression) return run_expression(rules.cfa, std::nullopt, cfa);
        if (frame_.stack_pointer_guessed && rules.cfa.source == abi_.stack_pointer)
            for (const auto& [number, rule] : rules.changed)
                if (number == abi_.frame_pointer && rule.kind == Rule::kAtCfaOffset)
                    return evaluate({Rule::kRegisterOffset, number, static_cast<i64>(0 - u64(rule.offset))}, 0, cfa);
        return evaluate(rules.cfa, 0, cfa);
    }

    // These return nothing when they have moved to the caller.
    std::optional<StackEnd> leave_by_rules(const FrameRules& rules, const Site& site) {
        if (rules.return_address.kind == Rule::kUndefined) return StackEnd::kComplete;
        try {
            std::optional<StackEnd> end = apply(rules);
            return rules.is_inferred && end == StackEnd::kBadCfi ? site.without_rules : end;
        } catch (const Malformed&) {
            return StackEnd::kBadCfi;
        }
    }

    std::optional<StackEnd> apply(const FrameRules& rules) {
        u64 cfa = 0, return_address = 0;
        if (!find_frame_address(rules, cfa) || !evaluate(rules.return_address, cfa, return_address))
            return dump_.missed() ? why_missed(rules.cfa.source == abi_.stack_pointer)
                                  : lost_to_short_dump_ ? StackEnd::kDumpTooSmall : StackEnd::kBadCfi;
        // Only a signal leads to another stack. A function that has called another takes some room, unless it keeps
        // its return address in a register meanwhile.
        bool may_take_no_room = frame_.running || (rules.return_address.kind == Rule::kRegisterOffset && return_address != frame_.pc);
        if (!rules.signal_frame && cfa < stack_pointer() + abi_.frame_address_bias + !may_take_no_room)
            return StackEnd::kBadCfi;
        if (rules.is_inferred && return_address && !process_.is_mapped(return_address - 1)) return StackEnd::kBadCfi;
        u64 callee_stack_pointer = stack_pointer();
        restore_registers(rules, cfa);
        left_by_signal_ |= rules.signal_frame && stack_pointer() - callee_stack_pointer > kLargestSignalFrame;
        frame_.pc = process_.without_signature(return_address);
        frame_.running = rules.signal_frame;
        frame_.stack_pointer_guessed = false;
        return std::nullopt;
    }

    // Why the dump lacks the address that was last asked for. A frame of a fixed size cannot lead to another stack.
    // Along with stack dumps perf records the mappings of data, which tell stacks apart.
    StackEnd why_missed(bool frame_has_fixed_size) const {
        if (left_by_signal_) return StackEnd::kOtherStack;
        if (frame_has_fixed_size) return StackEnd::kDumpTooSmall;
        u64 address = dump_.missed();
        i32 here = process_.spaces.find(process_.pid, dump_.start()), there = process_.spaces.find(process_.pid, address);
        bool is_further_up = address - dump_.start() < kLargestStack;
        if (is_further_up && (here < 0 || there < 0 || here == there)) return StackEnd::kDumpTooSmall;
        bool is_no_memory = there < 0 && (here >= 0 || wrapped(address + kNullPages) < 2 * kNullPages);
        return is_no_memory ? StackEnd::kBadCfi : StackEnd::kOtherStack;
    }

    // Every rule sees the callee's registers, so none is set until all are worked out.
    void restore_registers(const FrameRules& rules, u64 cfa) {
        u64 values[kRegisterCount];
        bool known[kRegisterCount];
        for (const auto& [number, rule] : rules.changed) {
            dump_.forget_miss();
            known[number] = evaluate(rule, cfa, values[number] = 0);
            if (!dump_.missed()) continue;
            // In an epilogue the CFI still names the slots of registers that have been popped.
            if (dump_.missed() >= stack_pointer()) lost_to_short_dump_ = true;
            else known[number] = true, values[number] = frame_.registers.value(number);
        }
        frame_.registers.set(abi_.stack_pointer, cfa - abi_.frame_address_bias);
        frame_.registers.set(abi_.link_register, 0, false);
        for (const RegisterRule& changed : rules.changed)
            if (known[changed.number] || changed.number != abi_.stack_pointer)
                frame_.registers.set(changed.number, values[changed.number], known[changed.number]);
    }

    std::optional<StackEnd> leave_without_rules(const Site& site) {
        std::optional<Frame> by_record = abi_.chain_link_offset ? caller_by_back_chain() : caller_by_frame_record();
        std::optional<Frame> by_link = caller_by_link_register(by_record);
        if (by_link || by_record) {
            follows_records_ = !by_link;
            frame_ = by_link ? *by_link : *by_record;
            return std::nullopt;
        }
        if ((follows_records_ || abi_.always_chains) && is_end_of_chain()) return StackEnd::kComplete;
        if (left_by_signal_) return StackEnd::kOtherStack;
        StackEnd end = follows_records_ && dump_.missed() ? why_missed(false) : site.without_rules;
        return end == StackEnd::kBadCfi ? site.without_rules : end;
    }

    bool is_end_of_chain() const {
        if (!abi_.chain_link_offset) return frame_.registers.get(abi_.frame_pointer) == u64{0};
        StackDump dump = dump_;
        u64 next = 0;
        if (!dump.read(stack_pointer(), abi_.word_size, next)) return false;
        return !next || (dump.read(next, abi_.word_size, next) && !next);
    }

    // The word at the stack pointer is the caller's stack pointer, and the caller's frame holds the return address.
    std::optional<Frame> caller_by_back_chain() {
        u64 word = abi_.word_size, next = 0, return_address = 0;
        if (!dump_.read(stack_pointer(), word, next) || next <= stack_pointer() || next % word) return std::nullopt;
        if (!dump_.read(next + abi_.chain_link_offset, word, return_address)) return std::nullopt;
        if (!process_.is_mapped(return_address - 1) || is_on_stack(return_address)) return std::nullopt;
        Frame caller{return_address, frame_.registers, false};
        caller.registers.set(abi_.stack_pointer, next);
        return caller;
    }

    std::optional<Frame> caller_by_frame_record() {
        u64 word = abi_.word_size;
        u64 record = frame_.registers.value(abi_.frame_pointer) + abi_.frame_record_offset;
        if (record < stack_pointer() || record % word) return std::nullopt;
        u64 return_address, next_record;
        if (!dump_.read(record + word, word, return_address) || !dump_.read(record, word, next_record)) return std::nullopt;
        Frame caller{process_.without_signature(return_address), frame_.registers, false, abi_.frame_record_floats};
        if (!process_.is_mapped(caller.pc - 1) || is_on_stack(caller.pc)) return std::nullopt;
        caller.registers.set(abi_.frame_pointer, next_record);
        caller.registers.set(abi_.stack_pointer, record + 2 * word);
        return caller;
    }

    // The link register names the caller of a function that has no frame. In one that has, it may also be left over
    // from a call, and then it points into the function itself: so within one mapping the frame record is preferred.
    std::optional<Frame> caller_by_link_register(const std::optional<Frame>& by_record) const {
        std::optional<u64> link = frame_.running ? frame_.registers.get(abi_.link_register) : std::nullopt;
        if (!link) return std::nullopt;
        u64 pc = process_.without_signature(*link);
        i32 mapping = process_.spaces.find(process_.pid, pc - 1);
        if (mapping < 0) return std::nullopt;
        if (by_record && (by_record->pc == pc || mapping == process_.spaces.find(process_.pid, frame_.pc)))
            return std::nullopt;
        return Frame{pc, frame_.registers, false, abi_.frame_record_floats};
    }

    bool is_on_stack(u64 address) const { return address - dump_.start() < dump_.size(); }

    const ProcessCode& process_;
    const UnwindAbi& abi_;
    Frame frame_;
    StackDump& dump_;
    bool follows_records_ = false;
    bool lost_to_short_dump_ = false;
    bool left_by_signal_ = false;
};

}  // namespace

const Site& ProcessCode::site_at(u64 address, bool running) const {
    static const Site kUnmapped;
    i32 id = spaces.find(pid, address - !running);
    if (id < 0) return kUnmapped;
    const CodeMapping& mapping = mappings.at(id);
    return sites.at(mapping.binary, address - mapping.start + mapping.file_offset, running);
}

// A recording does not say how wide addresses are, so the widest width that gives a mapped address is taken.
u64 ProcessCode::without_signature(u64 return_address) const {
    for (u32 width : abi.address_widths) {
        u64 address = return_address & ~(~u64{0} << width % 64);
        if (is_mapped(address - 1)) return address;
    }
    return return_address;
}

StackEnd walk_stack(const ProcessCode& process, u64 pc, const Registers& registers, StackDump& dump,
                    Column<u64>& addresses) {
    return Walker(process, {pc, registers}, dump).walk(addresses);
}

u64 caller_in_link_register(const ProcessCode& process, u64 pc, u64 recorded_caller, u64 link_register) {
    const UnwindAbi& abi = process.abi;
    const std::optional<FrameRules>& rules = process.site_at(pc, true).rules;
    u64 return_address = process.without_signature(link_register);
    if (rules) {
        const Rule& rule = rules->return_address;
        if (rule.kind != Rule::kRegisterOffset || rule.source != u32(abi.link_register)) return 0;
    } else if (return_address == recorded_caller) {
        return 0;
    }
    if (!process.is_mapped(return_address - 1)) return 0;
    return return_address - !process.site_at(return_address, false).is_signal_trampoline();
}

}  // namespace offperf
