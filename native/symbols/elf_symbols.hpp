// Turns ELF symbol tables into address ranges, each with all the names that start at its address.
#pragma once

#include <vector>

#include "common/column.hpp"

namespace offperf {

// What the caller decided about the symbols of one section.
struct SectionRule {
    enum Use : u64 { kNothing, kFunctionsAndObjects, kLabelsToo };
    u64 use;
    u64 shift;  // Added to the values of its symbols.
    u64 end;    // After the shift.
};

struct ElfSymbolSource {
    Bytes symbols;
    Bytes names;
    Bytes section_numbers;  // The contents of SHT_SYMTAB_SHNDX, if there is one.
    std::vector<SectionRule> sections;
    i64 first_name_id;  // Added to the offsets of its names.
    bool is_64;
    bool big_endian;
    u16 machine;
};

// `.opd` of the ppc64 ELFv1 ABI, where a function's symbol names a descriptor that starts with the entry point.
struct FunctionDescriptors {
    Bytes data;
    u64 address;
};

struct ElfSymbols {
    // One row for each address, ascending.
    Column<u64> start;
    Column<u64> end;
    Column<u8> is_data;
    Column<i64> first_name;  // With one more entry, so that a row's names end where the next row's begin.
    Column<i32> contenders;  // How many of its first names tie on size, type and binding.
    // One row for each name.
    Column<i64> name_id;
    Column<u8> type;
    Column<u64> name_end;
    // The rows whose contenders differ in size. Their `end` is that of the first.
    Column<i64> unsettled;
};

ElfSymbols read_elf_symbols(const std::vector<ElfSymbolSource>& sources, FunctionDescriptors descriptors);

}  // namespace offperf
