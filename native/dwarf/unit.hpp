// The units of a file's .debug_info, and the entries in them.
#pragma once

#include <map>
#include <optional>

#include "dwarf/abbreviations.hpp"

namespace offperf::dwarf {

// The .debug_* sections of one file, or one unit's share of a .dwp. Those that are absent are empty.
struct Sections {
    Bytes info, abbrev, str, str_offsets, line, line_str, addr, aranges, ranges, rnglists;
    bool big_endian = false;

    Cursor read(Bytes Sections::*section) const { return {this->*section, big_endian}; }
    u64 table_bytes() const { return info.size + abbrev.size + line.size + aranges.size + ranges.size + rnglists.size; }
};

// The attributes of an entry that say where its code is and what it is called.
struct Entry {
    Value sibling, low_pc, high_pc, ranges, name, linkage_name, origin, call_file, call_line;
};

// Those of a unit's first entry.
struct RootEntry : Entry {
    unsigned tag = 0;
    Value stmt_list, comp_dir, dwo_name;
    u64 str_offsets_base = 0, addr_base = 0, rnglists_base = 0, gnu_ranges_base = 0;
    std::optional<u64> dwo_id;
};

class File;

class Unit {
public:
    Unit(File& file, u64 offset);

    File& file;
    const u64 offset;
    Encoding encoding;
    RootEntry root;
    // At the root's first child; at its end when there is none.
    Cursor children;
    Abbreviations abbreviations;
    // For a unit of a .dwo file, its stand-in in the binary, which holds its addresses.
    const Unit* skeleton = nullptr;

    Entry read_entry(Cursor& cursor, const Abbreviation& layout) const;
    void skip_entry(Cursor& cursor, const Abbreviation& layout) const {
        if (layout.size != kVariableSize) return cursor.skip(layout.size);
        for (const AttributeSpec& attribute : abbreviations.attributes(layout)) {
            if (attribute.size == kVariableSize) read_value(cursor, attribute.form, encoding);
            else cursor.skip(attribute.size);
        }
    }
    Entry entry_at(u64 section_offset);

    // Empty when absent, or stored in a supplementary file that is missing.
    std::string_view string(Value value) const;
    u64 address(Value value) const;
    u64 indexed_address(u64 index) const;
    // The unit and section offset that a reference names; no unit when its file is missing.
    std::pair<Unit*, u64> follow(Value reference);

private:
    template <class Visit>
    void read_attributes(Cursor& cursor, const Abbreviation& layout, Visit visit) const;
    void read_root(Cursor& cursor);
};

class File {
public:
    File(const Sections& sections, Budget& budget, File* supplement = nullptr);
    File(const File&) = delete;

    const Sections sections;
    Budget& budget;
    // What dwz moved out of this file.
    File* const supplement;

    // In ascending order. After a damaged length the list goes on at the next of `known_offsets`.
    const std::vector<u64>& unit_offsets();
    std::vector<u64> known_offsets;

    // Kept once read, because LTO and dwz make many references to the same few units.
    Unit& unit_containing(u64 offset);

private:
    std::vector<u64> unit_offsets_;
    std::map<u64, Unit> units_;
};

}  // namespace offperf::dwarf
