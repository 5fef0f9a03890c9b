#include "dwarf/ranges.hpp"

namespace offperf::dwarf {
namespace {

bool is_address(Value value) {
    using namespace form;
    return value.form == addr || value.form == addrx || value.form == gnu_addr_index ||
           (value.form >= addrx1 && value.form <= addrx4);
}

// lld marks discarded code with a base at the top of the address space; offsets from it must not wrap round.
void add_from_base(u64 base, u64 start, u64 end, std::vector<Range>& ranges) {
    if (base + start >= base) ranges.push_back({base + start, base + end});
}

void read_pairs(const Unit& unit, Cursor list, u64 base, std::vector<Range>& ranges) {
    while (true) {
        unit.file.budget.spend();
        u64 start = list.read_sized(unit.encoding.address_size);
        u64 end = list.read_sized(unit.encoding.address_size);
        if (!start && !end) return;
        if (start == unit.encoding.max_address()) base = end;
        else add_from_base(base, start, end, ranges);
    }
}

void read_range_entries(const Unit& unit, Cursor list, u64 base, std::vector<Range>& ranges) {
    using namespace range_entry;
    auto direct = [&] { return list.read_sized(unit.encoding.address_size); };
    auto indexed = [&] { return unit.indexed_address(list.uleb()); };
    while (true) {
        unit.file.budget.spend();
        u64 start = 0;
        switch (list.read<u8>()) {
        case end_of_list: return;
        case base_addressx: base = indexed(); break;
        case base_address: base = direct(); break;
        case startx_endx: start = indexed(); ranges.push_back({start, indexed()}); break;
        case startx_length: start = indexed(); ranges.push_back({start, start + list.uleb()}); break;
        case start_end: start = direct(); ranges.push_back({start, direct()}); break;
        case start_length: start = direct(); ranges.push_back({start, start + list.uleb()}); break;
        case offset_pair: start = list.uleb(); add_from_base(base, start, list.uleb(), ranges); break;
        default: list.fail("a range list has an unknown kind of entry");
        }
    }
}

Cursor find_range_entries(const Unit& unit, Value list) {
    Cursor section = unit.file.sections.read(&Sections::rnglists);
    if (list.form != form::rnglistx) return section.at(list.number);
    section.seek(unit.root.rnglists_base);
    section.skip_items(list.number, unit.encoding.offset_size);
    return section.at(unit.root.rnglists_base + section.read_sized(unit.encoding.offset_size));
}

}  // namespace

void read_ranges(const Unit& unit, const Entry& entry, std::vector<Range>& ranges) {
    ranges.clear();
    if (entry.ranges) {
        const Unit& linked = unit.skeleton ? *unit.skeleton : unit;
        u64 base = linked.address(linked.root.low_pc);
        if (unit.encoding.version == 5) return read_range_entries(unit, find_range_entries(unit, entry.ranges), base, ranges);
        u64 offset = entry.ranges.number + (unit.skeleton ? linked.root.gnu_ranges_base : 0);
        read_pairs(unit, linked.file.sections.read(&Sections::ranges).at(offset), base, ranges);
    } else if (entry.low_pc && entry.high_pc) {
        u64 start = unit.address(entry.low_pc);
        ranges.push_back({start, is_address(entry.high_pc) ? unit.address(entry.high_pc) : start + entry.high_pc.number});
    }
}

}  // namespace offperf::dwarf
