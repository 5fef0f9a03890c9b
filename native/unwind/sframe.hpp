// An index of one .sframe section, of version 1, 2 or 3 of the SFrame format.
//
// For each stretch of a function it gives the frame address, the return address and the frame pointer, and no more.
#pragma once

#include "unwind/abi.hpp"
#include "unwind/frame_rules.hpp"

namespace offperf {

class SframeTable {
public:
    // Both throw Malformed.
    SframeTable(Cursor section, u64 elf_vaddr);
    std::optional<FrameRules> rules_at(const UnwindAbi& abi, u64 elf_vaddr) const;

private:
    struct Function {
        u64 start = 0, rows_offset = 0;
        u32 size = 0, row_count = 0;
        u8 info = 0, kind = 0, block_size = 0;
    };

    Function read_function(Cursor& index, u64 base_vaddr) const;
    FrameRules plain_rules(const UnwindAbi& abi, u8 row_info, Cursor words) const;
    FrameRules flexible_rules(const UnwindAbi& abi, u8 row_info, Cursor words) const;
    FrameRules fixed_rules(const UnwindAbi& abi) const;
    i64 frame_offset(i64 stored) const;

    u8 version_ = 0, architecture_ = 0;
    // From the frame address, where all functions agree; otherwise 0.
    i64 frame_pointer_offset_ = 0, return_offset_ = 0;
    Cursor rows_;
    std::vector<Function> functions_;
};

}  // namespace offperf
