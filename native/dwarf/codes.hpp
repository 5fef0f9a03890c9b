// The numbers of the DWARF 5 standard, and of its GNU forerunners, that source lookup needs.
#pragma once

namespace offperf::dwarf {

namespace tag {
enum : unsigned { compile_unit = 0x11, inlined_subroutine = 0x1d, module = 0x1e, subprogram = 0x2e, name_space = 0x39 };
}

namespace unit_type {
enum : unsigned { compile = 1, type = 2, skeleton = 4, split_compile = 5, split_type = 6 };
}

namespace at {
enum : unsigned {
    sibling = 0x01, name = 0x03, stmt_list = 0x10, low_pc = 0x11, high_pc = 0x12, comp_dir = 0x1b,
    abstract_origin = 0x31, specification = 0x47, ranges = 0x55, call_file = 0x58, call_line = 0x59,
    linkage_name = 0x6e, str_offsets_base = 0x72, addr_base = 0x73, rnglists_base = 0x74, dwo_name = 0x76,
    mips_linkage_name = 0x2007, gnu_dwo_name = 0x2130, gnu_dwo_id = 0x2131, gnu_ranges_base = 0x2132,
    gnu_addr_base = 0x2133,
};
}

namespace form {
enum : unsigned {
    addr = 0x01, block2 = 0x03, block4, data2, data4, data8, string, block, block1, data1, flag, sdata, strp, udata,
    ref_addr = 0x10, ref1, ref2, ref4, ref8, ref_udata, indirect, sec_offset, exprloc, flag_present, strx, addrx,
    ref_sup4 = 0x1c, strp_sup, data16, line_strp,
    ref_sig8 = 0x20, implicit_const, loclistx, rnglistx, ref_sup8, strx1, strx2, strx3, strx4,
    addrx1 = 0x29, addrx2, addrx3, addrx4,
    gnu_addr_index = 0x1f01, gnu_str_index, gnu_ref_alt = 0x1f20, gnu_strp_alt,
};
}

namespace range_entry {
enum : unsigned {
    end_of_list, base_addressx, startx_endx, startx_length, offset_pair, base_address, start_end, start_length,
};
}

namespace line_op {
enum : unsigned { extended, copy, advance_pc, advance_line, set_file, const_add_pc = 8, fixed_advance_pc };
}

namespace extended_line_op {
enum : unsigned { end_sequence = 1, set_address, define_file };
}

namespace line_content {
enum : unsigned { path = 1, directory_index };
}

}  // namespace offperf::dwarf
