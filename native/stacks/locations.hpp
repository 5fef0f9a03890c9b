// Gives each distinct address in a mapping one id.
#pragma once

#include "stacks/address_spaces.hpp"

namespace offperf {

enum AddressKind : u8 { kExactAddress = 0, kReturnAddress = 1, kUnwoundAddress = 2 };

class LocationTable {
public:
    [[gnu::always_inline]] i32 locate(AddressSpaces& spaces, i32 pid, u64 address, u8 address_kind, u8 mode) {
        // A caller belongs to the mapping of its call, which may be that mapping's last instruction.
        bool is_caller = address_kind == kReturnAddress;
        i32 mapping_id = spaces.find(mode, pid, address - is_caller);
        if (mapping_id < 0 && is_caller) mapping_id = spaces.find(mode, pid, address);
        if (mapping_id >= (1 << 27) - 1) throw std::length_error("more than 2^27 mappings");
        i32 id = ids_.intern(address, static_cast<u32>(mapping_id + 1) << 5 | (address_kind & 3) << 3 | (mode & 7));
        if (static_cast<size_t>(id) == mapping.size()) {
            mapping.push_back(mapping_id);
            runtime_addr.push_back(address);
            kind.push_back(address_kind);
            cpu_mode.push_back(mode);
            epoch.push_back(spaces.epoch());
        }
        return id;
    }

    Column<i32> mapping, epoch;
    Column<u64> runtime_addr;
    Column<u8> kind, cpu_mode;

private:
    IdTable ids_;
};

}  // namespace offperf
