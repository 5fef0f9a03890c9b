#include "dwarf/forms.hpp"

namespace offperf::dwarf {

int size_of_form(unsigned code, const Encoding& encoding) {
    using namespace form;
    switch (code) {
    case flag_present: case implicit_const:
        return 0;
    case data1: case ref1: case flag: case strx1: case addrx1:
        return 1;
    case data2: case ref2: case strx2: case addrx2:
        return 2;
    case strx3: case addrx3:
        return 3;
    case data4: case ref4: case ref_sup4: case strx4: case addrx4:
        return 4;
    case data8: case ref8: case ref_sup8: case ref_sig8:
        return 8;
    case data16:
        return 16;
    case addr:
        return encoding.address_size;
    case ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case strp: case line_strp: case strp_sup: case sec_offset: case gnu_ref_alt: case gnu_strp_alt:
        return encoding.offset_size;
    default:
        return kVariableSize;
    }
}

Value read_value(Cursor& cursor, unsigned code, const Encoding& encoding) {
    using namespace form;
    while (code == indirect) code = static_cast<unsigned>(cursor.uleb());
    int size = size_of_form(code, encoding);
    if (size >= 0 && size <= 8) return {code, cursor.read_sized(size)};
    u64 start = cursor.position();
    switch (code) {
    case udata: case ref_udata: case strx: case addrx: case loclistx: case rnglistx:
    case gnu_addr_index: case gnu_str_index:
        return {code, cursor.uleb()};
    case sdata:
        return {code, static_cast<u64>(cursor.sleb())};
    case string: cursor.c_string(); break;
    case data16: cursor.skip(16); break;
    case block1: cursor.skip(cursor.read<u8>()); break;
    case block2: cursor.skip(cursor.read<u16>()); break;
    case block4: cursor.skip(cursor.read<u32>()); break;
    case block: case exprloc: cursor.skip(cursor.uleb()); break;
    default: cursor.fail("an attribute has an unknown form");
    }
    return {code, start};
}

Cursor read_contribution(Cursor& section, Encoding& encoding) {
    constexpr u32 kLengthIs64Bit = 0xffffffff;
    u64 length = section.read<u32>();
    encoding.offset_size = length == kLengthIs64Bit ? 8 : 4;
    return section.window(length == kLengthIs64Bit ? section.read<u64>() : length);
}

unsigned read_address_size(Cursor& cursor) {
    unsigned size = cursor.read<u8>();
    if (size != 2 && size != 4 && size != 8) cursor.fail("an address size is not 2, 4 or 8");
    return size;
}

}  // namespace offperf::dwarf
