// A unit's line table: its file names, and the program that maps addresses to lines.
#pragma once

#include "dwarf/ranges.hpp"

namespace offperf::dwarf {

struct SourceLine {
    static constexpr u64 kNoFile = ~u64{0};
    u64 file = kNoFile;
    u64 line = 0;
};

class LineTable {
public:
    explicit LineTable(const Unit& unit);

    // One line for each wanted address.
    std::vector<SourceLine> find(const Wanted& wanted);
    bool empty() const { return program_.at_end(); }
    size_t file_count() const { return files_.size(); }
    // Joined with its directory and the compiler's; empty when it has no name.
    std::string path(size_t file) const;

private:
    // Strings are followed only for the files that are asked for.
    struct PathEntry {
        Value name;
        u64 directory = 0;
    };

    void read_fixed_lists(Cursor& header);
    void read_fixed_file(Cursor& cursor);
    void read_described_list(Cursor& header, std::vector<PathEntry>& list);
    std::string_view string(Value value) const;

    const Unit& unit_;
    Encoding encoding_;
    Cursor program_;
    unsigned instruction_size_, line_range_, opcode_base_;
    int line_base_;
    Bytes operand_counts_;
    std::vector<PathEntry> directories_, files_;
};

}  // namespace offperf::dwarf
