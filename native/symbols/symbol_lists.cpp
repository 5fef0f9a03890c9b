#include "symbols/symbol_lists.hpp"

#include <array>

namespace offperf {
namespace {

using Text = std::string_view;

constexpr std::array<i8, 256> kHexValue = [] {
    std::array<i8, 256> values{};
    for (int c = 0; c < 256; ++c) {
        int lower = c | 0x20;
        values[c] = static_cast<i8>(c >= '0' && c <= '9' ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1);
    }
    return values;
}();

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

Text trimmed(Text text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

// Consumes a hexadecimal number and the blanks after it, and demands that something follows.
bool take_hex(Text& line, u64& value) {
    if (line.size() > 2 && line[0] == '0' && (line[1] | 0x20) == 'x') line.remove_prefix(2);
    size_t digits = 0;
    u64 number = 0;
    for (i8 digit; digits < line.size() && (digit = kHexValue[static_cast<u8>(line[digits])]) >= 0; ++digits)
        number = number << 4 | static_cast<u64>(digit);
    if (digits == 0 || digits > 16 || digits == line.size() || !is_blank(line[digits])) return false;
    value = number;
    line = trimmed(line.substr(digits));
    return true;
}

i64 store(Column<u8>& names, Text name) {
    i64 offset = static_cast<i64>(names.size());
    u8* copy = names.extend(name.size() + 1);
    std::memcpy(copy, name.data(), name.size());
    copy[name.size()] = 0;
    return offset;
}

template <class ParseLine>
SymbolList parse_lines(Bytes bytes, ParseLine parse_line) {
    SymbolList list;
    list.names.reserve(bytes.size / 2);
    Text text(reinterpret_cast<const char*>(bytes.data), bytes.size);
    char line_end = text.find('\n') == Text::npos ? '\r' : '\n';
    while (!text.empty()) {
        size_t length = std::min(text.find(line_end), text.size());
        Text line = trimmed(text.substr(0, length));
        text.remove_prefix(std::min(length + 1, text.size()));
        if (!line.empty() && !parse_line(line, list)) ++list.skipped_lines;
    }
    return list;
}

}  // namespace

SymbolList parse_kallsyms(Bytes text) {
    Text last_module;
    return parse_lines(text, [&](Text line, SymbolList& list) {
        u64 address;
        if (!take_hex(line, address) || line.size() < 3 || !is_blank(line[1])) return false;
        Text name = trimmed(line.substr(2)), module;
        if (size_t open = name.back() == ']' ? name.rfind('[') : 0; open != Text::npos && open && is_blank(name[open - 1])) {
            module = name.substr(open);
            name = trimmed(name.substr(0, open));
        }
        if (!module.empty() && module != last_module) list.module_name.push_back(store(list.names, last_module = module));
        list.address.push_back(address);
        list.type.push_back(static_cast<u8>(line[0]));
        list.name.push_back(store(list.names, name));
        list.module.push_back(module.empty() ? -1 : static_cast<i32>(list.module_name.size() - 1));
        return true;
    });
}

SymbolList parse_jit_map(Bytes text) {
    return parse_lines(text, [](Text line, SymbolList& list) {
        u64 address, size;
        if (!take_hex(line, address) || !take_hex(line, size)) return false;
        list.address.push_back(address);
        list.size.push_back(size);
        list.name.push_back(store(list.names, line));
        return true;
    });
}

}  // namespace offperf
