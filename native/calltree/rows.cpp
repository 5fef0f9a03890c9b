#include "calltree/rows.hpp"

#include "common/id_table.hpp"

namespace offperf {

Rows credit_rows(const Items& items, bool outermost_first, Span<i32> event_of_item, size_t events) {
    Rows rows;
    IdTable ids;
    Column<i32> last_item;
    for (i32 item = 0; size_t(item) < items.size(); ++item) {
        size_t event = event_of_item.at(item);
        if (event >= events) throw std::out_of_range("an event lies outside its group");
        auto credit = [&](i32 key, i64 position, i32 depth) {
            size_t row = ids.intern(u32(items.context[item]), u32(key));
            if (row == last_item.size()) {
                last_item.push_back(-1);
                rows.first_item.push_back(item);
                rows.first_position.push_back(position);
                rows.depth.push_back(0);
                std::fill_n(rows.children.extend(events), events, 0);
            }
            if (last_item[row] != item) {
                last_item[row] = item;
                rows.children[row * events + event] += items.period[item];
                rows.depth[row] = std::max(rows.depth[row], depth);
            }
            return static_cast<i32>(row);
        };
        Chain chain = items.chain(item, outermost_first);
        rows.of_item.push_back(items.own_key[item] < 0 ? -1 : credit(items.own_key[item], -1, chain.length));
        if (items.key_of_frame.empty()) continue;
        for (i32 index = 0; index < chain.length; ++index)
            if (i32 key = items.key_at(chain, index); key >= 0) credit(key, chain.position(index), chain.length - index);
    }
    return rows;
}

}  // namespace offperf
