"""The formats that name code: ELF, DWARF, kallsyms, kcore and JIT maps."""
