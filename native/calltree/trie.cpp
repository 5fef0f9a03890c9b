#include "calltree/trees.hpp"

namespace offperf {

StackTrie::StackTrie(const Items& items, Span<i32> kind_of_frame, Span<i32> label_of_frame)
    : label_count_(label_of_frame.size) {
    IdTable node_ids;
    // Consecutive items mostly share their outer frames, and those need no lookup.
    std::vector<i32> path, kinds;
    for (i32 item = 0; size_t(item) < items.size(); ++item) {
        Chain chain = items.chain(item, true);
        if (!chain.length) continue;
        i32 context = items.context[item];
        if (item == 0 || context != items.context[item - 1] || items.chain(item - 1, true).length == 0) kinds.clear();
        size_t depth = 0, known = std::min<size_t>(kinds.size(), chain.length);
        while (depth < known && kinds[depth] == kind_of_frame.at(items.frames[chain.position(i32(depth))])) ++depth;
        path.resize(chain.length);
        kinds.resize(chain.length);
        for (; depth < path.size(); ++depth) {
            i32 frame = items.frames[chain.position(i32(depth))], caller = depth ? path[depth - 1] : -1;
            kinds[depth] = kind_of_frame.at(frame);
            i32 node = path[depth] = node_ids.intern(u64(u32(context)) << 32 | u32(caller), u32(kinds[depth]));
            if (size_t(node) < nodes_.size()) continue;
            i32 label = label_of_frame.at(frame);
            if (size_t(label) >= label_count_) throw std::out_of_range("a label lies outside its table");
            i32 row = items.key_of_frame.empty() ? -1 : row_of(context, items.key_of_frame.at(frame));
            i32 sibling = caller < 0 ? -1 : std::exchange(nodes_[caller].first_callee, node);
            nodes_.push_back({caller, -1, sibling, frame, label, item, row, -1, {}});
            if (row >= 0) rows_[row].nodes.push_back(node);
        }
        Weight weight{items.period[item], items.count[item]};
        nodes_[path.back()].weight += weight;
        if (i32 row = row_of(context, items.own_key[item]); row >= 0)
            rows_[row].own_stacks.push_back({path.back(), item, weight});
    }
    for (size_t node = nodes_.size(); node--;)
        if (nodes_[node].caller >= 0) nodes_[nodes_[node].caller].weight += nodes_[node].weight;
    link_recursion();
}

i32 StackTrie::row_of(i32 context, i32 key) {
    if (key < 0) return -1;
    i32 row = row_ids_.intern(u32(context), u32(key));
    rows_.resize(row_ids_.size());
    return row;
}

void StackTrie::link_recursion() {
    std::vector<i32> innermost(rows_.size(), -1);
    std::vector<i32> pending;  // ~node stands for leaving the node.
    for (i32 root = 0; size_t(root) < nodes_.size(); ++root) {
        if (nodes_[root].caller < 0) pending.push_back(root);
        while (!pending.empty()) {
            i32 step = pending.back();
            pending.pop_back();
            Node& node = nodes_[step < 0 ? ~step : step];
            if (step < 0) {
                innermost[node.row] = node.outer;
                continue;
            }
            if (node.row >= 0) {
                node.outer = std::exchange(innermost[node.row], step);
                pending.push_back(~step);
            }
            for (i32 callee = node.first_callee; callee >= 0; callee = nodes_[callee].next_sibling)
                pending.push_back(callee);
        }
    }
}

}  // namespace offperf
