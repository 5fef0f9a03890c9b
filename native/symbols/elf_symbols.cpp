#include "symbols/elf_symbols.hpp"

#include <array>

namespace offperf {
namespace {

constexpr u8 kNoType = 0, kObject = 1, kFunction = 2, kIndirectFunction = 10;
constexpr u8 kGlobal = 1, kWeak = 2;
constexpr u8 kInternal = 1, kHidden = 2;
constexpr u16 kFirstReservedSection = 0xff00, kExtendedSection = 0xffff;
constexpr u16 kArm = 40, kAArch64 = 183, kRiscV = 243;

struct Candidate {
    u64 start;
    u64 end;  // For a symbol without a size, its section's.
    i64 name_id;
    u8 type;
    u8 rank;  // Lowest is best.
    bool sized;
};

// A size counts most, since markers such as `__start_hooks` have none. Then comes the type, and then the binding.
u8 rank_of(bool sized, u8 type, u8 binding) {
    int by_type = type == kNoType ? 2 : type == kObject ? 1 : 0;
    int by_binding = binding == kGlobal ? 0 : binding == kWeak ? 2 : 1;
    return static_cast<u8>((sized ? 0 : 16) + by_type * 4 + by_binding);
}

// `$a`, `$d`, `$t` and `$x` tell the kind of the bytes that follow. On RISC-V, `$x` may carry an ISA string.
bool is_mapping_symbol(Bytes names, size_t at, u16 machine) {
    if (machine != kArm && machine != kAArch64 && machine != kRiscV) return false;
    if (names.size - at < 3 || names[at] != '$') return false;
    if (std::string_view("adtx").find(static_cast<char>(names[at + 1])) == std::string_view::npos) return false;
    return names[at + 2] == 0 || names[at + 2] == '.' || machine == kRiscV;
}

void add_candidates(const ElfSymbolSource& source, FunctionDescriptors descriptors, Column<Candidate>& found) {
    const Cursor table(source.symbols, source.big_endian), numbers(source.section_numbers, source.big_endian);
    const Cursor entry_points(descriptors.data, source.big_endian);
    const size_t row_size = source.is_64 ? 24 : 16, count = source.symbols.size / row_size;
    found.reserve(found.size() + count);
    for (size_t row = 0; row < count; ++row) {
        const u64 at = row * row_size, info_at = at + (source.is_64 ? 4 : 12);
        u32 name = table.peek<u32>(at), section = table.peek<u16>(info_at + 2);
        if (section == kExtendedSection && row < numbers.end() / 4) section = numbers.peek<u32>(row * 4);
        else if (section >= kFirstReservedSection) continue;
        if (!section || section >= source.sections.size() || !name || name >= source.names.size) continue;

        const SectionRule& rule = source.sections[section];
        const u8 info = table.peek<u8>(info_at), type = info & 15, visibility = table.peek<u8>(info_at + 1) & 3;
        if (type == kNoType) {
            if (rule.use != SectionRule::kLabelsToo || visibility == kHidden || visibility == kInternal) continue;
            if (is_mapping_symbol(source.names, name, source.machine)) continue;
        } else if (rule.use == SectionRule::kNothing || (type != kFunction && type != kObject && type != kIndirectFunction)) {
            continue;
        }

        u64 start = source.is_64 ? table.peek<u64>(at + 8) : table.peek<u32>(at + 4), limit = rule.end;
        const u64 size = source.is_64 ? table.peek<u64>(at + 16) : table.peek<u32>(at + 8);
        if (source.machine == kArm && (type == kFunction || type == kIndirectFunction)) start &= ~u64{1};  // Thumb
        if (u64 word = (start - descriptors.address) / 8; word < descriptors.data.size / 8) {
            start = entry_points.peek<u64>(word * 8);
            limit = 0;
            for (const SectionRule& holder : source.sections)
                if (holder.use && holder.end > start && (!limit || holder.end < limit)) limit = holder.end;
        }
        start += rule.shift;
        const u64 end = size ? start + std::min(size, ~start) : limit;
        if (end > start)
            found.push_back({start, end, source.first_name_id + name, type, rank_of(size, type, info >> 4), size != 0});
    }
}

// The order by address, and within an address as listed. A radix sort, as a vmlinux has 200,000 symbols.
Column<u32> address_order(const Column<Candidate>& found) {
    constexpr unsigned kBits = 11;
    constexpr u64 kDigit = (1 << kBits) - 1;
    const size_t count = found.size();
    Column<u32> order(count);
    for (size_t row = 0; row < count; ++row) order[row] = static_cast<u32>(row);
    if (count < 256) {
        std::stable_sort(order.data(), order.data() + count, [&](u32 a, u32 b) { return found[a].start < found[b].start; });
        return order;
    }
    Column<u32> sorted(count);
    Column<u16> digits(count);
    u64 differing = 0;
    for (size_t row = 0; row < count; ++row) differing |= found[row].start ^ found[0].start;
    for (unsigned shift = 0; shift < 64; shift += kBits) {
        if (!(differing >> shift & kDigit)) continue;
        std::array<u32, kDigit + 2> place{};
        for (size_t row = 0; row < count; ++row) ++place[(digits[row] = static_cast<u16>(found[row].start >> shift & kDigit)) + 1u];
        for (size_t digit = 1; digit < place.size(); ++digit) place[digit] += place[digit - 1];
        for (size_t row = 0; row < count; ++row) sorted[place[digits[order[row]]]++] = order[row];
        std::swap(order, sorted);
    }
    return order;
}

}  // namespace

ElfSymbols read_elf_symbols(const std::vector<ElfSymbolSource>& sources, FunctionDescriptors descriptors) {
    Column<Candidate> found;
    for (const ElfSymbolSource& source : sources) add_candidates(source, descriptors, found);
    if (found.size() > INT32_MAX) throw std::bad_alloc();
    Column<u32> order = address_order(found);
    const size_t count = order.size();

    ElfSymbols out;
    [count](auto&... columns) { (columns.reserve(count + 1), ...); }(
        out.start, out.end, out.is_data, out.first_name, out.contenders, out.name_id, out.type, out.name_end);
    u64 sized_reach = 0;
    for (size_t first = 0, last; first < count; first = last) {
        const u64 start = found[order[first]].start;
        for (last = first + 1; last < count && found[order[last]].start == start;) ++last;
        const u64 next_start = last < count ? found[order[last]].start : UINT64_MAX;
        if (last - first > 1)
            std::sort(&order[first], order.data() + last,
                      [&](u32 a, u32 b) { return std::pair(found[a].rank, a) < std::pair(found[b].rank, b); });
        const Candidate& best = found[order[first]];
        if (!best.sized && sized_reach > start) continue;  // A mere label inside a function or an object.

        const auto end_of = [&](const Candidate& one) { return one.sized ? one.end : std::min(one.end, next_start); };
        out.start.push_back(start);
        out.end.push_back(end_of(best));
        out.is_data.push_back(best.type == kObject);
        out.first_name.push_back(static_cast<i64>(out.name_id.size()));
        i32 contenders = 0;
        bool sizes_differ = false;
        for (size_t at = first; at < last; ++at) {
            const Candidate& alias = found[order[at]];
            out.name_id.push_back(alias.name_id);
            out.type.push_back(alias.type);
            out.name_end.push_back(end_of(alias));
            if (alias.sized) sized_reach = std::max(sized_reach, alias.end);
            if (alias.rank != best.rank) continue;
            ++contenders;
            sizes_differ |= end_of(alias) != end_of(best);
        }
        out.contenders.push_back(contenders);
        if (sizes_differ) out.unsettled.push_back(static_cast<i64>(out.start.size() - 1));
    }
    out.first_name.push_back(static_cast<i64>(out.name_id.size()));
    return out;
}

}  // namespace offperf
