// Turns columns into rows of text. Python decides what each row holds; this only copies and converts.
#pragma once

#include <variant>
#include <vector>

#include "common/column.hpp"

namespace offperf {

// String i is data[starts[i]:starts[i + 1]].
struct StringsView {
    Bytes data;
    Span<i64> starts;

    Bytes at(size_t index) const {
        u64 start = starts.at(index), end = starts.at(index + 1);
        if (start > end || end > data.size) throw std::out_of_range("a string lies outside its buffer");
        return {data.data + start, static_cast<size_t>(end - start)};
    }
};

struct Strings {
    Column<u8> data;
    Column<i64> starts{1, 0};
};

// A negative width pads on the right.
struct TextPart {
    StringsView table;
    Span<i32> ids;
    bool by_row;
    int width;
};

struct NumberPart {
    Span<u64> values;
    bool hex, upper_case, is_signed, zero_padded;
    int width;
};

// The entry of each node from a leaf up to the root.
struct WalkPart {
    StringsView table;
    Span<i32> leaves, parent, entry;
};

struct BlanksPart {
    Span<i32> counts;
};

using Part = std::variant<Bytes, TextPart, NumberPart, WalkPart, BlanksPart>;

Strings render(const std::vector<Part>& parts, size_t rows);

// Rows `first` to `end` of a text whose row i is the next unused one of sources[source_of_row[i]]. One source needs no ids.
Strings render_mixed(const std::vector<std::vector<Part>>& sources, Span<i32> source_of_row, size_t first, size_t end,
                     size_t expected_bytes);

// Row i is the next unused string of sources[source_of_row[i]].
Strings interleave(const std::vector<StringsView>& sources, Span<i32> source_of_row);

// String i is data[starts[i]:starts[i] + sizes[i]], or only what precedes its first NUL.
Strings cut_strings(Bytes data, Span<i64> starts, Span<i64> sizes, bool stop_at_nul);

// Numbers the distinct strings in order of first appearance.
Column<i32> string_ids(StringsView strings);

}  // namespace offperf
