// A unit's table of entry layouts, read only as far as it is used.
#pragma once

#include <unordered_map>
#include <vector>

#include "dwarf/budget.hpp"
#include "dwarf/forms.hpp"

namespace offperf::dwarf {

struct AttributeSpec {
    unsigned name;
    unsigned form;
    // Of its value, or kVariableSize.
    int size;
    i64 implicit_value;
};

struct Abbreviation {
    unsigned tag = 0;
    // Of all values together, or kVariableSize.
    int size = 0;
    u32 first_attribute = 0;
    u16 attribute_count = 0;
    bool has_children = false;
    bool has_sibling = false;
    bool has_code = false;
};

class Abbreviations {
public:
    Abbreviations() = default;
    Abbreviations(Cursor table, const Encoding& encoding, Budget& budget)
        : unread_(table), encoding_(encoding), budget_(&budget) {}

    Abbreviation find(u64 code) { return code - 1 < in_order_.size() ? in_order_[code - 1] : read_up_to(code); }
    // Valid until the next find.
    Span<AttributeSpec> attributes(const Abbreviation& layout) const {
        return {attributes_.data() + layout.first_attribute, layout.attribute_count};
    }

private:
    Abbreviation read_up_to(u64 code);
    Abbreviation read_layout();

    Cursor unread_;
    Encoding encoding_;
    Budget* budget_ = nullptr;
    // Nearly every producer numbers its layouts from 1.
    std::vector<Abbreviation> in_order_;
    std::unordered_map<u64, Abbreviation> out_of_order_;
    std::vector<AttributeSpec> attributes_;
};

}  // namespace offperf::dwarf
