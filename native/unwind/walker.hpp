// Walks one sample's stack dump from the running frame outwards.
#pragma once

#include "stacks/address_spaces.hpp"
#include "unwind/sites.hpp"

namespace offperf {

struct CodeMapping {
    u64 start, file_offset;
    i32 binary;
};

// One process, at the moment to which `spaces` has been advanced.
struct ProcessCode {
    const UnwindAbi& abi;
    Sites& sites;
    const std::vector<CodeMapping>& mappings;
    AddressSpaces& spaces;
    i32 pid;

    bool is_mapped(u64 address) const { return spaces.find(pid, address) >= 0; }
    const Site& site_at(u64 address, bool running) const;
    u64 without_signature(u64 return_address) const;
};

// Appends the address of each frame, innermost first; that of a caller is reduced by one, to lie in its call.
StackEnd walk_stack(const ProcessCode& process, u64 pc, const Registers& registers, StackDump& dump,
                    Column<u64>& addresses);

// The caller that a chain of frame records lacks because the running function has stored no record; 0 if none.
u64 caller_in_link_register(const ProcessCode& process, u64 pc, u64 recorded_caller, u64 link_register);

}  // namespace offperf
