// Call frame information: an index of one .eh_frame or .debug_frame section.
#pragma once

#include <unordered_map>

#include "unwind/frame_rules.hpp"

namespace offperf {

struct CfiSection {
    Bytes bytes;
    u64 elf_vaddr = 0;
    bool is_eh_frame = true;
    bool big_endian = false;
    unsigned word_size = 8;
};

// What several functions' entries share.
struct Cie {
    u64 code_alignment = 1;
    i64 data_alignment = 1;
    u64 return_column = 0;
    unsigned word_size = 8;
    u8 pointer_encoding = 0;
    bool has_augmentation_data = false;
    bool signal_frame = false;
    Cursor instructions;
};

// One function, or one piece of it.
struct Fde {
    u64 start;
    u64 end;
    u64 instructions_offset;
    u32 instructions_size;
    u32 cie;
};

// The .eh_frame that a JIT compiler wrote for one function. It counts addresses as if it lay right after the code.
struct CfiPiece {
    u64 offset, size, code_start, code_end;
};

u64 read_encoded_pointer(Cursor& cursor, u8 encoding, unsigned word_size, u64 section_vaddr);

class CfiTable {
public:
    // A damaged entry costs only itself, unless its length is damaged: that ends the table.
    explicit CfiTable(const CfiSection& section);
    // The section is a jitdump, which has the pieces in it.
    CfiTable(const CfiSection& section, const std::vector<CfiPiece>& pieces);

    const std::vector<Fde>& entries() const { return fdes_; }
    bool damaged() const { return damaged_; }
    const Fde* find(u64 elf_vaddr) const;
    // Throws Malformed.
    FrameRules rules_at(const Fde& fde, u64 elf_vaddr) const;

private:
    struct Entry;
    Entry read_entry(Cursor& cursor) const;
    void add_entries(Cursor cursor, u64 section_vaddr);
    void add_fde(Entry entry, u64 section_vaddr);
    void sort_entries();
    u32 cie_at(u64 offset);
    Cie read_cie(Cursor body) const;

    CfiSection section_;
    std::vector<Fde> fdes_;
    std::vector<Cie> cies_;
    std::unordered_map<u64, u32> cie_of_offset_;
    bool damaged_ = false;
};

}  // namespace offperf
