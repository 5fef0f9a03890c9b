#include "dwarf/abbreviations.hpp"

namespace offperf::dwarf {

constexpr unsigned kMaxAttributes = 256;

Abbreviation Abbreviations::read_up_to(u64 code) {
    if (auto known = out_of_order_.find(code); known != out_of_order_.end()) return known->second;
    while (true) {
        if (Cursor next = unread_; next.uleb() == 0) unread_.fail("an entry has an unknown abbreviation");
        u64 found = unread_.uleb();
        Abbreviation layout = read_layout();
        if (found == in_order_.size() + 1) in_order_.push_back(layout);
        else out_of_order_.emplace(found, layout);
        if (found == code) return layout;
    }
}

Abbreviation Abbreviations::read_layout() {
    Abbreviation layout;
    layout.tag = static_cast<unsigned>(unread_.uleb());
    layout.has_children = unread_.read<u8>();
    layout.first_attribute = static_cast<u32>(attributes_.size());
    while (true) {
        budget_->spend();
        auto name = static_cast<unsigned>(unread_.uleb());
        auto code = static_cast<unsigned>(unread_.uleb());
        if (!name && !code) return layout;
        if (++layout.attribute_count > kMaxAttributes) unread_.fail("an entry has too many attributes");
        int size = size_of_form(code, encoding_);
        attributes_.push_back({name, code, size, code == form::implicit_const ? unread_.sleb() : 0});
        layout.size = size == kVariableSize || layout.size == kVariableSize ? kVariableSize : layout.size + size;
        layout.has_sibling |= name == at::sibling;
        layout.has_code |= name == at::low_pc || name == at::ranges;
    }
}

}  // namespace offperf::dwarf
