#include "calltree/row_tree.hpp"

namespace offperf {

RowTree::RowTree(TreeView tree, const Items& items, Span<i32> key_of_frame, Span<i32> kind_of_frame) {
    IdTable row_ids, node_ids;
    auto row_of = [&](i32 item, i32 key, i32 given_node) {
        if (key < 0) return -1;
        i32 row = row_ids.intern(u32(items.context[item]), u32(key));
        if (size_t(row) == facts_.first_item.size()) facts_.first_item.push_back(item), facts_.first_node.push_back(given_node);
        return row;
    };
    // A node of the given tree has a copy for each context. The latest is at hand, and others are found by walking on.
    struct Copy {
        i32 context, node;
    };
    Column<Copy> copies(tree.size(), {-1, -1});
    std::vector<i32> path;
    for (i32 item = 0; size_t(item) < items.stack.size; ++item) {
        i32 context = items.context.at(item), given = items.stack[item];
        if (context < 0) throw std::out_of_range("a context is negative");
        i32 own_row = row_of(item, items.own_key.at(item), -1);
        for (; given >= 0 && copies.span().at(given).context != context; given = tree.parent(given)) path.push_back(given);
        i32 node = given < 0 ? -1 : copies[given].node;
        for (; !path.empty(); path.pop_back()) {
            i32 frame = tree.frames.at(path.back()), caller = node;
            node = node_ids.intern(u64(u32(context)) << 32 | u32(caller), u32(kind_of_frame.at(frame)));
            copies[path.back()] = {context, node};
            if (size_t(node) < nodes_.size()) continue;
            i32 sibling = caller < 0 ? -1 : std::exchange(nodes_[caller].first_callee, node);
            nodes_.push_back({caller, -1, sibling, frame, 0, item, row_of(item, key_of_frame.at(frame), path.back()), -1, {}});
        }
        items_.push_back({node, own_row, -1, {}});
        facts_.of_item.push_back(own_row);
    }
    row_count_ = row_ids.size();
    link_recursion();

    std::vector<i32> depth(nodes_.size()), height(nodes_.size(), 1);
    for (size_t node = 0; node < nodes_.size(); ++node) depth[node] = 1 + (nodes_[node].caller < 0 ? 0 : depth[nodes_[node].caller]);
    facts_.depth = Column<i32>(row_count_, 0), facts_.height = Column<i32>(row_count_, 0);
    auto raise = [](i32& most, i32 value) { most = std::max(most, value); };
    for (size_t node = nodes_.size(); node--;) {
        if (i32 caller = nodes_[node].caller; caller >= 0) raise(height[caller], height[node] + 1);
        if (i32 row = nodes_[node].row; row >= 0) raise(facts_.depth[row], depth[node]), raise(facts_.height[row], height[node]);
    }
    for (const Item& item : items_)
        if (item.row >= 0 && item.leaf >= 0) raise(facts_.depth[item.row], depth[item.leaf]), raise(facts_.height[item.row], depth[item.leaf]);
}

void RowTree::link_recursion() {
    Lists items_of_node(nodes_.size(), items_.size(), [&](i32 item) { return items_[item].row < 0 ? -1 : items_[item].leaf; });
    std::vector<i32> innermost(row_count_, -1);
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
            for (i32 item = items_of_node.first[step]; item >= 0; item = items_of_node.next[item])
                items_[item].innermost = innermost[items_[item].row];
            for (i32 callee = node.first_callee; callee >= 0; callee = nodes_[callee].next_sibling)
                pending.push_back(callee);
        }
    }
}

Column<u64> RowTree::credit(Span<u64> amount_of_item) const {
    Column<u64> of_row(row_count_, 0), of_node(nodes_.size(), 0);
    for (size_t index = 0; index < items_.size(); ++index) {
        const Item& item = items_[index];
        if (item.leaf >= 0) of_node[item.leaf] += amount_of_item.at(index);
        if (item.row >= 0 && item.innermost < 0) of_row[item.row] += amount_of_item.at(index);
    }
    for (size_t index = nodes_.size(); index--;) {
        const Node& node = nodes_[index];
        if (node.caller >= 0) of_node[node.caller] += of_node[index];
        if (node.row >= 0 && node.outer < 0) of_row[node.row] += of_node[index];
    }
    return of_row;
}

void RowTree::weigh(Span<u64> period_of_item, Span<u64> count_of_item, Span<i32> label_of_frame) {
    label_count_ = label_of_frame.size;
    for (Node& node : nodes_) {
        node.weight = {}, node.label = label_of_frame.at(node.frame);
        if (size_t(node.label) >= label_count_) throw std::out_of_range("a label lies outside its table");
    }
    for (size_t index = 0; index < items_.size(); ++index) {
        Item& item = items_[index];
        item.weight = {period_of_item.at(index), count_of_item.at(index)};
        if (item.leaf >= 0) nodes_[item.leaf].weight += item.weight;
    }
    for (size_t node = nodes_.size(); node--;)
        if (nodes_[node].caller >= 0) nodes_[nodes_[node].caller].weight += nodes_[node].weight;
    nodes_of_row_ = Lists(row_count_, nodes_.size(), [&](i32 node) { return nodes_[node].row; });
    items_of_row_ = Lists(row_count_, items_.size(), [&](i32 item) {
        return items_[item].leaf >= 0 && items_[item].weight.count ? items_[item].row : -1;
    });
}

}  // namespace offperf
