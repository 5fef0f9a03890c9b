#include "columns/grouping.hpp"

namespace offperf {
namespace {

constexpr size_t kBlockRows = 1024, kMostRowsForeseen = 1 << 18;

template <class T>
void shift_in(const u8* data, size_t count, u64* words) {
    for (size_t row = 0; row < count; ++row) {
        T value;
        std::memcpy(&value, data + row * sizeof(T), sizeof(T));
        if constexpr (sizeof(T) == 8) words[row] = value;
        else words[row] = words[row] << (8 * sizeof(T)) | value;
    }
}

// As many columns as fit one word. That word is combined with the id that the columns before them gave.
struct Stage {
    std::vector<IntegerColumn> columns;
    unsigned bytes = 0;

    void pack(size_t first_row, size_t count, u64* words) const {
        std::fill_n(words, count, 0);
        for (const IntegerColumn& column : columns) {
            const u8* data = column.data + first_row * column.item_size;
            switch (column.item_size) {
                case 1: shift_in<u8>(data, count, words); break;
                case 2: shift_in<u16>(data, count, words); break;
                case 4: shift_in<u32>(data, count, words); break;
                default: shift_in<u64>(data, count, words);
            }
        }
    }
};

}  // namespace

Groups RowGrouper::add(const std::vector<IntegerColumn>& columns, size_t rows) {
    std::vector<Stage> stages(1);
    for (const IntegerColumn& column : columns) {
        if (stages.back().bytes + column.item_size > 8) stages.emplace_back();
        stages.back().columns.push_back(column);
        stages.back().bytes += column.item_size;
    }
    if (ids_.empty()) ids_.resize(stages.size());
    if (ids_.size() != stages.size()) throw std::invalid_argument("not the columns of the rows before");
    size_t known = ids_.back().size();
    Groups groups{Column<i32>(rows), {}};
    u64 words[kBlockRows];
    for (size_t first = 0; first < rows; first += kBlockRows) {
        size_t count = std::min(kBlockRows, rows - first);
        i32* ids = groups.of_row.data() + first;
        std::fill_n(ids, count, 0);
        for (size_t stage = 0; stage < stages.size(); ++stage) {
            stages[stage].pack(first, count, words);
            // Runs of equal values, such as one thread's, need no lookup.
            IdTable& table = ids_[stage];
            for (size_t row = 0; row < count;) {
                u64 word = words[row];
                i32 before = ids[row], id = table.intern(word, before);
                do ids[row++] = id;
                while (row < count && words[row] == word && ids[row] == before);
            }
            // Where the first rows all differ, so do the rest, and growing step by step would cost more than all lookups.
            if (first == 0 && table.size() == kBlockRows) table.reserve(std::min(rows, kMostRowsForeseen));
        }
        for (size_t row = 0; row < count; ++row)
            if (static_cast<size_t>(ids[row]) == known + groups.first_row.size()) groups.first_row.push_back(first + row);
    }
    return groups;
}

void add_by_group(u64* sums, size_t groups, Span<i32> group, const u64* values) {
    for (size_t row = 0; row < group.size; ++row) {
        if (static_cast<size_t>(group[row]) >= groups) throw std::out_of_range("a group id is out of range");
        sums[group[row]] += values ? values[row] : 1;
    }
}

}  // namespace offperf
