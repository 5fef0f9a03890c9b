#include "dwarf/unit.hpp"

#include <algorithm>

namespace offperf::dwarf {
namespace {

void keep_attribute(Entry& entry, unsigned name, Value value) {
    switch (name) {
    case at::sibling: entry.sibling = value; break;
    case at::low_pc: entry.low_pc = value; break;
    case at::high_pc: entry.high_pc = value; break;
    case at::ranges: entry.ranges = value; break;
    case at::name: entry.name = value; break;
    case at::linkage_name: case at::mips_linkage_name: entry.linkage_name = value; break;
    case at::abstract_origin: entry.origin = value; break;
    case at::specification: if (!entry.origin) entry.origin = value; break;
    case at::call_file: entry.call_file = value; break;
    case at::call_line: entry.call_line = value; break;
    }
}

u64 read_table_item(Cursor table, u64 base, u64 index, unsigned item_size) {
    table.seek(base);
    table.skip_items(index, item_size);
    return table.read_sized(item_size);
}

std::string_view string_at(const Sections& sections, Bytes Sections::*section, u64 offset) {
    return sections.read(section).at(offset).c_string();
}

}  // namespace

Unit::Unit(File& owner, u64 start) : file(owner), offset(start) {
    Cursor section = file.sections.read(&Sections::info).at(offset);
    Cursor cursor = read_contribution(section, encoding);
    encoding.version = cursor.read<u16>();
    if (encoding.version < 2 || encoding.version > 5) cursor.fail("the DWARF version is not 2 to 5");
    unsigned type = unit_type::compile;
    if (encoding.version == 5) {
        type = cursor.read<u8>();
        encoding.address_size = read_address_size(cursor);
    }
    u64 table = cursor.read_sized(encoding.offset_size);
    if (encoding.version < 5) encoding.address_size = read_address_size(cursor);
    if (type == unit_type::skeleton || type == unit_type::split_compile) root.dwo_id = cursor.read<u64>();
    if (type == unit_type::type || type == unit_type::split_type) cursor.skip(sizeof(u64) + encoding.offset_size);
    if (type == unit_type::split_compile) {
        // A split unit's tables have no base attribute: they start right after their headers.
        bool wide = encoding.offset_size == 8;
        root.str_offsets_base = wide ? 16 : 8;
        root.rnglists_base = wide ? 20 : 12;
    }
    abbreviations = Abbreviations(file.sections.read(&Sections::abbrev).at(table), encoding, file.budget);
    read_root(cursor);
    children = cursor;
}

template <class Visit>
void Unit::read_attributes(Cursor& cursor, const Abbreviation& layout, Visit visit) const {
    for (const AttributeSpec& attribute : abbreviations.attributes(layout)) {
        if (attribute.form == form::implicit_const)
            visit(attribute.name, Value{attribute.form, static_cast<u64>(attribute.implicit_value)});
        else if (attribute.size == 4)
            visit(attribute.name, Value{attribute.form, cursor.read<u32>()});
        else if (attribute.size == 1)
            visit(attribute.name, Value{attribute.form, cursor.read<u8>()});
        else
            visit(attribute.name, read_value(cursor, attribute.form, encoding));
    }
}

void Unit::read_root(Cursor& cursor) {
    u64 code = cursor.at_end() ? 0 : cursor.uleb();
    Abbreviation layout = code ? abbreviations.find(code) : Abbreviation{};
    read_attributes(cursor, layout, [&](unsigned name, Value value) {
        switch (name) {
        case at::stmt_list: root.stmt_list = value; break;
        case at::comp_dir: root.comp_dir = value; break;
        case at::dwo_name: case at::gnu_dwo_name: root.dwo_name = value; break;
        case at::gnu_dwo_id: root.dwo_id = value.number; break;
        case at::str_offsets_base: root.str_offsets_base = value.number; break;
        case at::addr_base: case at::gnu_addr_base: root.addr_base = value.number; break;
        case at::rnglists_base: root.rnglists_base = value.number; break;
        case at::gnu_ranges_base: root.gnu_ranges_base = value.number; break;
        default: keep_attribute(root, name, value);
        }
    });
    root.tag = layout.tag;
    if (!layout.has_children) cursor.seek(cursor.end());
}

Entry Unit::read_entry(Cursor& cursor, const Abbreviation& layout) const {
    Entry entry;
    read_attributes(cursor, layout, [&](unsigned name, Value value) { keep_attribute(entry, name, value); });
    return entry;
}

Entry Unit::entry_at(u64 section_offset) {
    Cursor cursor = children.at(section_offset);
    return read_entry(cursor, abbreviations.find(cursor.uleb()));
}

std::string_view Unit::string(Value value) const {
    using namespace form;
    const Sections& sections = file.sections;
    switch (value.form) {
    case form::string:
        return string_at(sections, &Sections::info, value.number);
    case strp:
        return string_at(sections, &Sections::str, value.number);
    case line_strp:
        return string_at(sections, &Sections::line_str, value.number);
    case strp_sup: case gnu_strp_alt:
        return file.supplement ? string_at(file.supplement->sections, &Sections::str, value.number) : "";
    case strx: case strx1: case strx2: case strx3: case strx4: case gnu_str_index: {
        Cursor table = sections.read(&Sections::str_offsets);
        u64 start = read_table_item(table, root.str_offsets_base, value.number, encoding.offset_size);
        return string_at(sections, &Sections::str, start);
    }
    default:
        return "";
    }
}

u64 Unit::address(Value value) const {
    return !value || value.form == form::addr ? value.number : indexed_address(value.number);
}

u64 Unit::indexed_address(u64 index) const {
    const Unit& owner = skeleton ? *skeleton : *this;
    Cursor table = owner.file.sections.read(&Sections::addr);
    return read_table_item(table, owner.root.addr_base, index, encoding.address_size);
}

std::pair<Unit*, u64> Unit::follow(Value reference) {
    using namespace form;
    switch (reference.form) {
    case ref1: case ref2: case ref4: case ref8: case ref_udata:
        return {this, offset + reference.number};
    case ref_addr:
        if (reference.number >= offset && reference.number < children.end()) return {this, reference.number};
        return {&file.unit_containing(reference.number), reference.number};
    case ref_sup4: case ref_sup8: case gnu_ref_alt:
        if (file.supplement) return {&file.supplement->unit_containing(reference.number), reference.number};
        [[fallthrough]];
    default:
        return {nullptr, 0};
    }
}

File::File(const Sections& own, Budget& shared, File* moved_out) : sections(own), budget(shared), supplement(moved_out) {
    budget.allow_for_bytes(sections.table_bytes());
}

const std::vector<u64>& File::unit_offsets() {
    if (!unit_offsets_.empty()) return unit_offsets_;
    std::sort(known_offsets.begin(), known_offsets.end());
    for (u64 offset = 0; offset < sections.info.size;) {
        Cursor cursor = sections.read(&Sections::info).at(offset);
        auto known = std::upper_bound(known_offsets.begin(), known_offsets.end(), offset);
        u64 next = known == known_offsets.end() ? sections.info.size : *known;
        bool is_padding = false;
        try {
            Encoding encoding;
            is_padding = read_contribution(cursor, encoding).at_end();
            next = std::min(next, cursor.position());
        } catch (const Malformed&) {
            // Reported when the unit is used.
        }
        if (!is_padding) unit_offsets_.push_back(offset);
        offset = next;
    }
    return unit_offsets_;
}

Unit& File::unit_containing(u64 offset) {
    const std::vector<u64>& starts = unit_offsets();
    auto after = std::upper_bound(starts.begin(), starts.end(), offset);
    if (after == starts.begin()) throw Malformed("a reference points outside every unit", offset);
    return units_.try_emplace(after[-1], *this, after[-1]).first->second;
}

}  // namespace offperf::dwarf
