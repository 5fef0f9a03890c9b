// Decides, once for each address of a binary, how to leave the frame that is running there.
#pragma once

#include <deque>
#include <functional>

#include "common/id_table.hpp"
#include "unwind/binary_code.hpp"
#include "unwind/sframe.hpp"

namespace offperf {

struct BinaryLoader {
    std::function<BinaryCode(i32)> code;
    // Asked only when .eh_frame lacks an address, since it may mean finding and unpacking a debug file.
    std::function<std::vector<const CfiTable*>(i32)> debug_frames;
    std::function<bool(i32, u64)> may_follow_a_call = [](i32, u64) { return true; };
    // Asked only about Go programs.
    std::function<std::optional<StackEnd>(i32, u64)> end_at_stack_switch = nullptr;
};

struct Site {
    std::optional<FrameRules> rules;
    // Why the stack ends here if there are no rules and no frame pointer leads on.
    StackEnd without_rules = StackEnd::kNoMapping;
    // Where the function starts, if it has CFI.
    std::optional<u64> function_vaddr = std::nullopt;
    // No call returns here: the address was put at the bottom of a new stack, as makecontext does.
    bool is_fibre_root = false;
    // The stack ends here, for the reason in `without_rules`, whatever the registers hold.
    bool is_last = false;
    // Where the instructions know better than `rules`, which also judge the kernel's own chains.
    std::optional<FrameRules> rules_for_dumps = std::nullopt;

    bool is_signal_trampoline() const { return rules && rules->signal_frame; }
};

class Sites {
public:
    Sites(const UnwindAbi& abi, const BinaryLoader& loader) : abi_(abi), loader_(loader) {}

    // A frame that is not `running` has called out, and the offset is that of its return address, which is odd
    // for Thumb code.
    const Site& at(i32 binary, u64 file_offset, bool running);

private:
    struct Loaded {
        BinaryCode code;
        std::optional<std::vector<const CfiTable*>> debug_frames;
        std::optional<SframeTable> sframe;
    };

    Site examine(i32 binary, u64 place, bool running);
    Loaded& loaded(i32 binary);
    bool is_fibre_root(i32 binary, u64 file_offset, u64 elf_vaddr, const Site& before);
    void look_up_cfi(i32 binary, u64 elf_vaddr, Site& site);
    void look_up_sframe(i32 binary, u64 elf_vaddr, Site& site);

    const UnwindAbi& abi_;
    const BinaryLoader& loader_;
    std::unordered_map<i32, Loaded> binaries_;
    IdTable ids_;
    std::deque<Site> sites_;
};

}  // namespace offperf
