// Gives each distinct address in a mapping one id.
#pragma once

#include "stacks/address_spaces.hpp"

namespace offperf {

enum AddressKind : u8 { kExactAddress = 0, kReturnAddress = 1, kUnwoundAddress = 2 };

class LocationTable {
public:
    // An address whose mapping is known. Making several before interning them lets their table slots be fetched at once.
    struct Key {
        u64 address;
        u32 rest;  // The mapping's id plus one, then two bits of AddressKind and three of CPU mode.
        i32 epoch;
    };

    [[gnu::always_inline]] Key key_of(AddressSpaces& spaces, i32 pid, u64 address, u8 address_kind, u8 mode) const {
        // A caller belongs to the mapping of its call, which may be that mapping's last instruction.
        bool is_caller = address_kind == kReturnAddress;
        i32 mapping_id = spaces.find(mode, pid, address - is_caller);
        if (mapping_id < 0 && is_caller) mapping_id = spaces.find(mode, pid, address);
        if (mapping_id >= (1 << 27) - 1) throw std::length_error("more than 2^27 mappings");
        u32 rest = static_cast<u32>(mapping_id + 1) << 5 | (address_kind & 3) << 3 | (mode & 7);
        ids_.prefetch(address, rest);
        return {address, rest, spaces.epoch()};
    }
    [[gnu::always_inline]] i32 intern(const Key& key) {
        i32 id = ids_.intern(key.address, key.rest);
        if (static_cast<size_t>(id) == mapping.size()) {
            mapping.push_back(static_cast<i32>(key.rest >> 5) - 1);
            runtime_addr.push_back(key.address);
            kind.push_back(key.rest >> 3 & 3);
            cpu_mode.push_back(key.rest & 7);
            epoch.push_back(key.epoch);
        }
        return id;
    }
    [[gnu::always_inline]] i32 locate(AddressSpaces& spaces, i32 pid, u64 address, u8 address_kind, u8 mode) {
        return intern(key_of(spaces, pid, address, address_kind, mode));
    }

    Column<i32> mapping, epoch;
    Column<u64> runtime_addr;
    Column<u8> kind, cpu_mode;

private:
    IdTable ids_;
};

}  // namespace offperf
