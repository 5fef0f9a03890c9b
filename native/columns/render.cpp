#include "columns/render.hpp"

#include <string_view>
#include <unordered_map>

#include "columns/text_sink.hpp"

namespace offperf {
namespace {

constexpr char kDigitPairs[] =
    "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354"
    "555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";

// Writes the digits so that they end at `end`, and returns where they start.
u8* spell_digits(u64 value, const NumberPart& part, u8* end) {
    if (part.hex) {
        const char* alphabet = part.upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
        do *--end = alphabet[value & 15];
        while (value >>= 4);
        return end;
    }
    for (; value >= 100; value /= 100) std::memcpy(end -= 2, kDigitPairs + value % 100 * 2, 2);
    if (value >= 10) std::memcpy(end -= 2, kDigitPairs + value * 2, 2);
    else *--end = static_cast<u8>('0' + value);
    return end;
}

void put_entry(TextSink& out, const StringsView& table, size_t index, int width = 0) {
    Bytes text = table.at(index);
    if (width > 0) out.fill(width - static_cast<i64>(text.size), ' ');
    out.put(text, table.data.end() - text.data);
    if (width < 0) out.fill(-static_cast<i64>(width) - static_cast<i64>(text.size), ' ');
}

void put_walk(TextSink& out, const WalkPart& part, size_t row) {
    for (i32 node = part.leaves.at(row); node >= 0;) {
        i32 entry = part.entry.at(node), parent = part.parent.at(node);
        if (parent >= node) throw std::invalid_argument("parents must precede their children");
        put_entry(out, part.table, entry);
        node = parent;
    }
}

// Writes one part of each row. A number mostly repeats from row to row (a tid, a period, the seconds), so it keeps
// its last text, as a literal keeps its only one.
class PartWriter {
public:
    explicit PartWriter(const Part& part)
        : number_(std::get_if<NumberPart>(&part)), text_(std::get_if<TextPart>(&part)), walk_(std::get_if<WalkPart>(&part)),
          blanks_(std::get_if<BlanksPart>(&part)) {
        if (number_) room_ = std::max<size_t>(std::abs(static_cast<i64>(number_->width)), TextSink::kChunk);
        buffer_.resize(2 * room_ + TextSink::kChunk, ' ');
        if (number_) spell(value_);
        if (const Bytes* literal = std::get_if<Bytes>(&part)) append(*literal);
        has_large_table_ = text_ && !text_->by_row && text_->table.data.size > kCachedBytes;
    }

    // Whether its text always ends at the same place of the buffer, so that a literal can stay there behind it.
    bool can_append() const { return !text_ && !walk_ && !blanks_ && (!number_ || number_->width >= 0); }
    void append(Bytes literal) {
        buffer_.insert(buffer_.begin() + room_ + appended_, literal.begin(), literal.end());
        appended_ += literal.size, size_ += literal.size;
    }

    void write(TextSink& out, size_t row) {
        if (has_large_table_) fetch_ahead(row);
        if (text_) return put_entry(out, text_->table, text_->by_row ? row : text_->ids.at(row), text_->width);
        if (walk_) return put_walk(out, *walk_, row);
        if (blanks_) return out.fill(blanks_->counts.at(row), ' ');
        if (number_ && number_->values.at(row) != value_) spell(number_->values[row]);
        out.put({buffer_.data() + start_, size_}, size_ + TextSink::kChunk);
        // Digits that were stored one by one cannot be loaded together at once, so they are spelled a row early.
        if (number_ && row + 1 < number_->values.size && number_->values[row + 1] != value_) spell(number_->values[row + 1]);
    }

private:
    static constexpr size_t kCachedBytes = 256 << 10, kRowsAhead = 8;

    // Where a later row's entry starts is fetched first, and the entry itself some rows after that.
    // Unless it is inlined, GCC drops a call that does nothing but prefetch.
    [[gnu::always_inline]] void fetch_ahead(size_t row) const {
        const auto& [data, starts] = text_->table;
        if (row + 2 * kRowsAhead >= text_->ids.size) return;
        size_t later = text_->ids[row + 2 * kRowsAhead], sooner = text_->ids[row + kRowsAhead];
        if (std::max(later, sooner) >= starts.size) return;
        prefetch_memory(starts.data + later);
        if (u64 start = starts[sooner]; start < data.size && data.size - start > 128)
            for (size_t line : {0, 64, 128}) prefetch_memory(data.data + start + line);
    }

    // The digits end in the middle of the buffer; what follows them is never overwritten.
    void spell(u64 value) {
        value_ = value;
        const NumberPart& part = *number_;
        bool negative = part.is_signed && static_cast<i64>(value) < 0;
        u8* end = buffer_.data() + room_;
        u8* first = spell_digits(negative ? 0 - value : value, part, end);
        if (part.zero_padded)
            while (end - first + negative < part.width) *--first = '0';
        if (negative) *--first = '-';
        while (end - first < part.width) *--first = ' ';
        start_ = first - buffer_.data();
        size_ = std::max<i64>(end - first, -static_cast<i64>(part.width)) + appended_;
    }

    const NumberPart* number_;
    const TextPart* text_;
    const WalkPart* walk_;
    const BlanksPart* blanks_;
    std::vector<u8> buffer_;
    size_t room_ = 0, start_ = 0, size_ = 0, appended_ = 0;
    u64 value_ = 0;
    bool has_large_table_ = false;
};

std::vector<PartWriter> writers_of(const std::vector<Part>& parts) {
    std::vector<PartWriter> writers;
    for (const Part& part : parts) {
        const Bytes* literal = std::get_if<Bytes>(&part);
        if (literal && !writers.empty() && writers.back().can_append()) writers.back().append(*literal);
        else writers.emplace_back(part);
    }
    return writers;
}

template <class WriteRow>
Strings write_rows(size_t rows, size_t expected_bytes, WriteRow&& write_row) {
    constexpr size_t kRowsToEstimateSize = 64, kLargestEstimate = 16 << 20;
    TextSink out;
    out.reserve(expected_bytes);
    Column<i64> starts(rows + 1);
    starts[0] = 0;
    for (size_t row = 0; row < rows; ++row) {
        if (row == kRowsToEstimateSize && !expected_bytes)
            out.reserve(std::min(out.size() * rows / (kRowsToEstimateSize - 8), kLargestEstimate));
        write_row(out, row);
        starts[row + 1] = out.size();
    }
    return {out.finish(), std::move(starts)};
}

}  // namespace

Strings render(const std::vector<Part>& parts, size_t rows) {
    std::vector<PartWriter> writers = writers_of(parts);
    return write_rows(rows, 0, [&](TextSink& out, size_t row) {
        for (PartWriter& writer : writers) writer.write(out, row);
    });
}

Strings render_mixed(const std::vector<std::vector<Part>>& sources, Span<i32> source_of_row, size_t first, size_t end,
                     size_t expected_bytes) {
    std::vector<std::vector<PartWriter>> writers;
    for (const std::vector<Part>& parts : sources) writers.push_back(writers_of(parts));
    std::vector<size_t> next(sources.size());
    bool is_mixed = sources.size() != 1;
    if (!is_mixed) next[0] = first;
    for (size_t row = 0; is_mixed && row < first; ++row) ++next.at(source_of_row.at(row));
    return write_rows(end - std::min(first, end), expected_bytes, [&](TextSink& out, size_t row) {
        size_t source = is_mixed ? source_of_row.at(first + row) : 0, own_row = next.at(source)++;
        for (PartWriter& writer : writers[source]) writer.write(out, own_row);
    });
}

Strings interleave(const std::vector<StringsView>& sources, Span<i32> source_of_row) {
    size_t total = 0;
    for (const StringsView& source : sources) total += source.data.size;
    std::vector<size_t> next(sources.size());
    return write_rows(source_of_row.size, total, [&](TextSink& out, size_t row) {
        size_t source = source_of_row[row], index = next.at(source)++;
        put_entry(out, sources[source], index);
    });
}

Strings cut_strings(Bytes data, Span<i64> starts, Span<i64> sizes, bool stop_at_nul) {
    return write_rows(starts.size, 0, [&](TextSink& out, size_t row) {
        u64 start = starts[row], size = sizes.at(row);
        if (!size) return;
        if (start > data.size || size > data.size - start) throw std::out_of_range("a string lies outside its buffer");
        const u8* first = data.data + start;
        const void* nul = stop_at_nul ? std::memchr(first, 0, size) : nullptr;
        out.put({first, static_cast<size_t>(nul ? static_cast<const u8*>(nul) - first : size)}, data.size - start);
    });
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
