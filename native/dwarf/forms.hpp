// Attribute values as they are stored, before strings, addresses and references are followed.
#pragma once

#include "common/cursor.hpp"
#include "dwarf/codes.hpp"

namespace offperf::dwarf {

// What the size of a value depends on.
struct Encoding {
    unsigned version = 0;
    unsigned address_size = 0;
    unsigned offset_size = 0;

    u64 max_address() const { return ~u64{0} >> (64 - 8 * address_size); }
};

struct Value {
    unsigned form = 0;
    // For a string stored in place, its offset.
    u64 number = 0;

    explicit operator bool() const { return form != 0; }
};

constexpr int kVariableSize = -1;

int size_of_form(unsigned form, const Encoding& encoding);
Value read_value(Cursor& cursor, unsigned form, const Encoding& encoding);

// Consumes a length-prefixed part of a section and returns its contents. The prefix tells the offset size.
Cursor read_contribution(Cursor& section, Encoding& encoding);
unsigned read_address_size(Cursor& cursor);

}  // namespace offperf::dwarf
