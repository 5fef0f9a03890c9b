#include "unwind/sframe.hpp"

#include <algorithm>

namespace offperf {
namespace {

constexpr u16 kMagic = 0xdee2;
constexpr u8 kStartsAreSelfRelative = 4;
constexpr u8 kS390x = 4;
constexpr u8 kRowsRepeat = 0x10, kSignalFrame = 0x80;
constexpr u8 kPlain = 0, kFlexible = 1;
constexpr u8 kPltEntrySize = 16;

unsigned size_named(unsigned code, const Cursor& place) {
    if (code > 2) place.fail("an SFrame field has an unknown size");
    return 1u << code;
}

unsigned word_size_of(u8 row_info, const Cursor& place) { return size_named(row_info >> 5 & 3, place); }

i64 read_signed(Cursor& words, unsigned size) {
    u64 sign = u64{1} << (8 * size - 1);
    return static_cast<i64>((words.read_sized(size) ^ sign) - sign);
}

void set_frame_pointer(FrameRules& rules, const UnwindAbi& abi, const Rule& rule) {
    rules.changed = {{abi.frame_pointer, rule}};
}

}  // namespace

SframeTable::SframeTable(Cursor section, u64 elf_vaddr) {
    if (section.read<u16>() != kMagic) section.fail("an SFrame section lacks its magic number");
    version_ = section.read<u8>();
    if (version_ < 1 || version_ > 3) return;  // A later version is no damage, but says nothing that is known here.
    u8 flags = section.read<u8>();
    architecture_ = section.read<u8>();
    frame_pointer_offset_ = read_signed(section, 1);
    return_offset_ = read_signed(section, 1);
    u8 extra_header_size = section.read<u8>();
    u32 function_count = section.read<u32>();
    section.skip(4);
    u32 rows_size = section.read<u32>(), index_offset = section.read<u32>(), rows_offset = section.read<u32>();
    section.skip(extra_header_size);
    rows_ = Cursor(section.at(section.position() + rows_offset).bytes(rows_size), section.big_endian());
    section.skip(index_offset);
    while (function_count--)
        functions_.push_back(read_function(section, elf_vaddr + (flags & kStartsAreSelfRelative ? section.position() : 0)));
    std::stable_sort(functions_.begin(), functions_.end(), [](auto& a, auto& b) { return a.start < b.start; });
}

SframeTable::Function SframeTable::read_function(Cursor& index, u64 base_vaddr) const {
    Function function;
    function.start = base_vaddr + read_signed(index, version_ < 3 ? 4 : 8);
    function.size = index.read<u32>();
    function.rows_offset = index.read<u32>();
    if (version_ < 3) {
        function.row_count = index.read<u32>();
        function.info = index.read<u8>() & ~kSignalFrame;
        function.block_size = version_ == 1 ? kPltEntrySize : index.read<u8>();
        if (version_ == 2) index.skip(2);
        return function;
    }
    Cursor attributes = rows_.at(function.rows_offset);
    function.row_count = attributes.read<u16>();
    function.info = attributes.read<u8>();
    function.kind = attributes.read<u8>() & 0x1f;
    function.block_size = attributes.read<u8>();
    function.rows_offset = attributes.position();
    return function;
}

std::optional<FrameRules> SframeTable::rules_at(const UnwindAbi& abi, u64 elf_vaddr) const {
    auto after = std::upper_bound(functions_.begin(), functions_.end(), elf_vaddr,
                                  [](u64 address, const Function& function) { return address < function.start; });
    if (after == functions_.begin() || elf_vaddr - after[-1].start >= after[-1].size) return std::nullopt;
    const Function& function = after[-1];
    // The rows do not give the other registers that a signal saved, so its trampoline is better known by its code.
    if (function.info & kSignalFrame || function.kind > kFlexible) return std::nullopt;
    u64 into = elf_vaddr - function.start;
    if (function.info & kRowsRepeat && function.block_size) into %= function.block_size;

    Cursor rows = rows_.at(function.rows_offset), words;
    std::optional<u8> row_info;
    for (u32 row = 0; row < function.row_count && rows.read_sized(size_named(function.info & 15, rows)) <= into; ++row) {
        row_info = rows.read<u8>();
        words = rows.window((*row_info >> 1 & 15) * word_size_of(*row_info, rows));
    }
    if (!row_info) return std::nullopt;
    if (words.at_end()) return FrameRules{{}, {Rule::kUndefined}, {}};
    return function.kind == kPlain ? plain_rules(abi, *row_info, words) : flexible_rules(abi, *row_info, words);
}

// What holds where a row does not say otherwise.
FrameRules SframeTable::fixed_rules(const UnwindAbi& abi) const {
    FrameRules rules{{}, {Rule::kRegisterOffset, static_cast<u32>(abi.link_register)}, {}};
    if (return_offset_) rules.return_address = {Rule::kAtCfaOffset, 0, return_offset_};
    if (frame_pointer_offset_) set_frame_pointer(rules, abi, {Rule::kAtCfaOffset, 0, frame_pointer_offset_});
    return rules;
}

i64 SframeTable::frame_offset(i64 stored) const { return architecture_ == kS390x ? 8 * stored + 160 : stored; }

FrameRules SframeTable::plain_rules(const UnwindAbi& abi, u8 row_info, Cursor words) const {
    unsigned size = word_size_of(row_info, words);
    auto saved = [&](i64 offset) {
        bool names_a_register = architecture_ == kS390x && version_ == 2 && offset & 1;
        return names_a_register ? Rule{Rule::kRegisterOffset, static_cast<u32>(offset / 2)} : Rule{Rule::kAtCfaOffset, 0, offset};
    };
    FrameRules rules = fixed_rules(abi);
    u32 base = row_info & 1 ? abi.stack_pointer : abi.frame_pointer;
    rules.cfa = {Rule::kRegisterOffset, base, frame_offset(read_signed(words, size))};
    if (!return_offset_ && !words.at_end())
        if (i64 offset = read_signed(words, size)) rules.return_address = saved(offset);
    if (!words.at_end()) set_frame_pointer(rules, abi, saved(read_signed(words, size)));
    return rules;
}

// Each of the three values has a word that says how it is found and then an offset, or a lone 0 if it has no rule.
FrameRules SframeTable::flexible_rules(const UnwindAbi& abi, u8 row_info, Cursor words) const {
    unsigned size = word_size_of(row_info, words);
    auto read_rule = [&]() -> std::optional<Rule> {
        u32 control = words.at_end() ? 0 : static_cast<u32>(words.read_sized(size));
        if (!control) return std::nullopt;
        constexpr Rule::Kind kKinds[] = {Rule::kCfaOffset, Rule::kRegisterOffset, Rule::kAtCfaOffset, Rule::kAtRegisterOffset};
        return Rule{kKinds[control & 3], control >> 3, read_signed(words, size)};
    };
    FrameRules rules = fixed_rules(abi);
    std::optional<Rule> cfa = read_rule();
    if (!cfa || cfa->kind == Rule::kCfaOffset || cfa->kind == Rule::kAtCfaOffset)
        words.fail("a function has no rule for its frame address");
    rules.cfa = {cfa->kind, cfa->source, frame_offset(cfa->offset)};
    rules.return_address = read_rule().value_or(rules.return_address);
    if (std::optional<Rule> frame_pointer = read_rule()) set_frame_pointer(rules, abi, *frame_pointer);
    return rules;
}

}  // namespace offperf
