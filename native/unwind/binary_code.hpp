// What the unwinder is given of one binary. The owner keeps the bytes and tables alive.
#pragma once

#include "unwind/abi.hpp"
#include "unwind/cfi_table.hpp"

namespace offperf {

struct FileRange {
    u64 file_offset = 0, size = 0, elf_vaddr = 0;
    bool holds(u64 offset) const { return offset - file_offset < size; }
};

struct BinaryCode {
    StackEnd without_rules = StackEnd::kNoCfi;
    Bytes file;
    std::vector<FileRange> segments, stubs;
    u64 entry_vaddr = 0;
    const CfiTable* eh_frame = nullptr;
    bool is_go = false;
    bool big_endian = false;
    FileRange exidx, sframe;
    // The Arm functions that have symbols, in ascending order. A start is odd for Thumb code.
    Span<u64> function_starts, function_ends;

    bool code_is(u64 file_offset, std::string_view code) const {
        if (file_offset > file.size || code.size() > file.size - file_offset) return false;
        return std::memcmp(file.data + file_offset, code.data(), code.size()) == 0;
    }

    // These two throw Malformed.
    Cursor cursor_of(const FileRange& range) const {
        return Cursor(Cursor(file, big_endian).at(range.file_offset).bytes(range.size), big_endian);
    }
    Cursor cursor_at(u64 elf_vaddr) const {
        for (const FileRange& segment : segments)
            if (elf_vaddr - segment.elf_vaddr < segment.size) return cursor_of(segment).at(elf_vaddr - segment.elf_vaddr);
        throw Malformed("an address lies in no segment", 0);
    }
};

}  // namespace offperf
