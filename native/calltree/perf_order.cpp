#include "calltree/perf_order.hpp"

#include "calltree/search_tree.hpp"

namespace offperf {

std::vector<i32> order_by_children(Span<u64> children, Span<i32> thread, Span<i32> depth, Span<i64> rank) {
    SearchTree tree;
    for (size_t row = 0; row < children.size; ++row)
        tree.find_or_add([&](i32 other) {
            if (children[row] != children[other]) return children[row] > children[other] ? -1 : 1;
            if (thread.at(row) == thread.at(other) && depth.at(row) != depth.at(other))
                return depth[row] < depth[other] ? -1 : 1;
            return rank.at(row) < rank.at(other) ? -1 : 1;
        });
    return tree.in_order();
}

namespace {

struct Entry {
    i32 item;
    i32 place;
};

class RowTree {
public:
    explicit RowTree(const std::vector<Comparison>& comparisons) : comparisons_(comparisons) {}

    size_t size() const { return entries_.size(); }

    i32 row_of(Entry entry) {
        i32 row = tree_.find_or_add([&](i32 node) { return compare(entry, entries_[node]); });
        if (size_t(row) == entries_.size()) entries_.push_back(entry);
        return row;
    }
    // Where each row ends up when all are put, in order, into a new tree.
    std::vector<i32> collapsed() const {
        RowTree second(comparisons_);
        std::vector<i32> rows(size());
        for (i32 row : tree_.in_order()) rows[row] = second.row_of(entries_[row]);
        return rows;
    }

private:
    i64 compare(Entry entry, Entry node) const {
        for (const Comparison& key : comparisons_) {
            i32 ours = key.of_place ? entry.place : entry.item, theirs = key.of_place ? node.place : node.item;
            bool by_address = !key.unresolved.empty() && key.unresolved.at(ours) && key.unresolved.at(theirs);
            const Span<i64>& column = by_address ? key.address : key.rank;
            if (u64 difference = u64(column.at(ours)) - u64(column.at(theirs)))
                return key.only_equality ? 1 : static_cast<i64>(difference);
        }
        return 0;
    }

    const std::vector<Comparison>& comparisons_;
    SearchTree tree_;
    std::vector<Entry> entries_;
};

}  // namespace

Variants search_rows(const Items& items, bool outermost_first, Span<i32> item_of_sample, Span<i32> row_key_of_place,
                     const std::vector<Comparison>& comparisons, bool collapse) {
    struct Lookup {
        size_t sample = SIZE_MAX;
        size_t tree_size = SIZE_MAX;  // While no row is added, a lookup gives what it gave.
        i32 context = -1, place = -1, row = -1;
    };
    struct Latest {
        size_t tree_size = SIZE_MAX;
        i32 variant = -1;
        size_t frames_at = 0;
    };
    RowTree tree(comparisons);
    Variants variants;
    std::vector<Latest> latest(items.size());
    std::vector<Lookup> lookups(row_key_of_place.size);
    std::vector<i32> rows;
    for (size_t sample = 0; sample < item_of_sample.size; ++sample) {
        i32 item = item_of_sample[sample];
        Latest& known = latest.at(item);
        if (known.tree_size != tree.size()) {
            known.tree_size = tree.size();
            auto row_of = [&](i32 place) {
                Lookup& lookup = lookups.at(row_key_of_place.at(place));
                i32 context = items.context[item];
                bool same = lookup.tree_size == tree.size() && lookup.context == context && lookup.place == place;
                if (lookup.sample != sample && !same)
                    lookup = {sample, tree.size(), context, place, tree.row_of({item, place})};
                lookup.sample = sample;
                return lookup.row;
            };
            i32 own_row = row_of(items.own_key[item]);
            Chain chain = items.key_of_frame.empty() ? Chain{} : items.chain(item, outermost_first);
            rows.clear();
            for (i32 index = 0; index < chain.length; ++index) rows.push_back(row_of(items.key_at(chain, index)));
            if (outermost_first) std::reverse(rows.begin(), rows.end());
            if (known.variant < 0 || variants.own_row[known.variant] != own_row ||
                !std::equal(rows.begin(), rows.end(), variants.frame_rows.data() + known.frames_at)) {
                known.variant = static_cast<i32>(variants.item.size());
                known.frames_at = variants.frame_rows.size();
                variants.item.push_back(item);
                variants.own_row.push_back(own_row);
                std::copy(rows.begin(), rows.end(), variants.frame_rows.extend(rows.size()));
            }
        }
        variants.of_sample.push_back(known.variant);
    }
    if (collapse) {
        std::vector<i32> merged = tree.collapsed();
        for (Column<i32>* column : {&variants.own_row, &variants.frame_rows})
            for (size_t index = 0; index < column->size(); ++index) (*column)[index] = merged[(*column)[index]];
    }
    return variants;
}

}  // namespace offperf
