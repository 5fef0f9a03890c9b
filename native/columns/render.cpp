#include "columns/render.hpp"

#include <string_view>
#include <unordered_map>

namespace offperf {
namespace {

constexpr char kDigitPairs[] =
    "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354"
    "555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";

struct RowWriter {
    Column<u8>& out;
    size_t row;

    void put(Bytes text) {
        if (text.size) std::memcpy(out.extend(text.size), text.data, text.size);
    }
    void pad(i64 count, char fill) {
        if (count > 0) std::memset(out.extend(count), fill, count);
    }
    void put_padded(Bytes text, int width) {
        pad(width - static_cast<i64>(text.size), ' ');
        put(text);
        pad(-width - static_cast<i64>(text.size), ' ');
    }

    void operator()(Bytes literal) { put(literal); }

    void operator()(const TextPart& part) {
        put_padded(part.table.at(part.by_row ? row : part.ids.at(row)), part.width);
    }

    void operator()(const NumberPart& part) {
        u64 value = part.values.at(row);
        bool negative = part.is_signed && static_cast<i64>(value) < 0;
        if (negative) value = 0 - value;
        u8 digits[24];
        u8* const end = digits + sizeof digits;
        u8* first = end;
        if (part.hex) {
            const char* alphabet = part.upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
            do *--first = alphabet[value & 15];
            while (value >>= 4);
        } else {
            for (; value >= 100; value /= 100) std::memcpy(first -= 2, kDigitPairs + value % 100 * 2, 2);
            if (value >= 10) std::memcpy(first -= 2, kDigitPairs + value * 2, 2);
            else *--first = static_cast<u8>('0' + value);
        }
        if (part.zero_padded && part.width > 0) {
            pad(negative, '-');
            pad(part.width - (end - first) - negative, '0');
            return put({first, static_cast<size_t>(end - first)});
        }
        if (negative) *--first = '-';
        put_padded({first, static_cast<size_t>(end - first)}, part.width);
    }

    void operator()(const WalkPart& part) {
        u32 used[2] = {0, 0};
        for (i32 node = part.leaves.at(row); node >= 0;) {
            i32 entry = part.entry.at(node), parent = part.parent.at(node);
            if (parent >= node) throw std::invalid_argument("parents must precede their children");
            if (used[part.counter_of_entry.at(entry) & 1]++ < part.budget) put(part.table.at(entry));
            node = parent;
        }
    }
};

}  // namespace

Strings render(const std::vector<Part>& parts, size_t rows) {
    constexpr size_t kRowsToEstimateSize = 64;
    Strings text;
    text.starts.reserve(rows + 1);
    for (RowWriter writer{text.data, 0}; writer.row < rows; ++writer.row) {
        if (writer.row == kRowsToEstimateSize) text.data.reserve(text.data.size() / (kRowsToEstimateSize - 8) * rows);
        for (const Part& part : parts) std::visit(writer, part);
        text.starts.push_back(text.data.size());
    }
    return text;
}

Strings interleave(const std::vector<StringsView>& sources, Span<i32> source_of_row) {
    Strings text;
    size_t total = 0;
    for (const StringsView& source : sources) total += source.data.size;
    text.data.reserve(total);
    std::vector<size_t> next(sources.size());
    RowWriter writer{text.data, 0};
    for (i32 source : source_of_row) {
        size_t index = next.at(source)++;
        writer.put(sources[source].at(index));
        text.starts.push_back(text.data.size());
    }
    return text;
}

Strings cut_strings(Bytes data, Span<i64> starts, Span<i64> sizes, bool stop_at_nul) {
    Strings text;
    text.starts.reserve(starts.size + 1);
    for (RowWriter writer{text.data, 0}; writer.row < starts.size; ++writer.row) {
        u64 start = starts[writer.row], size = sizes.at(writer.row);
        if (size) {
            if (start > data.size || size > data.size - start) throw std::out_of_range("a string lies outside its buffer");
            const u8* first = data.data + start;
            const void* nul = stop_at_nul ? std::memchr(first, 0, size) : nullptr;
            writer.put({first, static_cast<size_t>(nul ? static_cast<const u8*>(nul) - first : size)});
        }
        text.starts.push_back(text.data.size());
    }
    return text;
}

Column<i32> string_ids(StringsView strings) {
    std::unordered_map<std::string_view, i32> known;
    Column<i32> ids;
    for (size_t row = 0; row + 1 < strings.starts.size; ++row) {
        Bytes text = strings.at(row);
        std::string_view key(reinterpret_cast<const char*>(text.data), text.size);
        ids.push_back(known.try_emplace(key, static_cast<i32>(known.size())).first->second);
    }
    return ids;
}

}  // namespace offperf
