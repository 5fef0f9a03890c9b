// Decides, once for each address of a binary, how to leave the frame that is running there.
#pragma once

#include <deque>
#include <functional>

#include "common/id_table.hpp"
#include "unwind/abi.hpp"
#include "unwind/cfi_table.hpp"

namespace offperf {

struct FileRange {
    u64 file_offset, size, elf_vaddr;
    bool holds(u64 offset) const { return offset - file_offset < size; }
};

// The owner keeps the bytes and tables alive.
struct BinaryCode {
    StackEnd without_rules = StackEnd::kNoCfi;
    Bytes file;
    std::vector<FileRange> segments, stubs;
    u64 entry_vaddr = 0;
    const CfiTable* eh_frame = nullptr;
};

struct BinaryLoader {
    std::function<BinaryCode(i32)> code;
    // Asked only when .eh_frame lacks an address, since it may mean finding and unpacking a debug file.
    std::function<std::vector<const CfiTable*>(i32)> debug_frames;
};

struct Site {
    std::optional<FrameRules> rules;
    // Why the stack ends here if there are no rules and no frame pointer leads on.
    StackEnd without_rules = StackEnd::kNoMapping;
    // Where the function starts, if it has CFI.
    std::optional<u64> function_vaddr = std::nullopt;

    bool is_signal_trampoline() const { return rules && rules->signal_frame; }
};

class Sites {
public:
    Sites(const UnwindAbi& abi, const BinaryLoader& loader) : abi_(abi), loader_(loader) {}

    // A frame that is not `running` has called out, and the offset is that of its return address.
    const Site& at(i32 binary, u64 file_offset, bool running);

private:
    struct Loaded {
        BinaryCode code;
        std::optional<std::vector<const CfiTable*>> debug_frames;
    };

    Site examine(i32 binary, u64 file_offset, bool running);
    Loaded& loaded(i32 binary);
    void look_up_cfi(i32 binary, u64 elf_vaddr, Site& site);

    const UnwindAbi& abi_;
    const BinaryLoader& loader_;
    std::unordered_map<i32, Loaded> binaries_;
    IdTable ids_;
    std::deque<Site> sites_;
};

}  // namespace offperf
