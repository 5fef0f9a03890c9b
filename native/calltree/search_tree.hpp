// A red-black tree whose comparison need not be an ordering, which std::set forbids. perf keeps its rows in such
// trees, so their shape shows in what it prints.
#pragma once

#include <vector>

#include "common/cursor.hpp"

namespace offperf {

class SearchTree {
public:
    size_t size() const { return nodes_.size(); }

    // `side(node)` is negative to go left, positive to go right and zero for a match. New nodes count up from 0.
    template <class Side>
    i32 find_or_add(Side&& side) {
        i32 parent = -1;
        bool right = false;
        for (i32 node = root_; node >= 0; node = nodes_[node].child[right]) {
            auto direction = side(node);
            if (direction == 0) return node;
            parent = node;
            right = direction > 0;
        }
        i32 added = static_cast<i32>(nodes_.size());
        nodes_.push_back({{-1, -1}, parent, true});
        (parent < 0 ? root_ : nodes_[parent].child[right]) = added;
        rebalance(added);
        return added;
    }

    std::vector<i32> in_order() const {
        std::vector<i32> order, above;
        for (i32 node = root_; node >= 0 || !above.empty(); node = nodes_[order.back()].child[1]) {
            for (; node >= 0; node = nodes_[node].child[0]) above.push_back(node);
            order.push_back(above.back());
            above.pop_back();
        }
        return order;
    }

private:
    struct Node {
        i32 child[2];
        i32 parent;
        bool red;
    };

    bool is_red(i32 node) const { return node >= 0 && nodes_[node].red; }
    bool is_right(i32 node) const { return nodes_[nodes_[node].parent].child[1] == node; }

    // Rotates `node` into its parent's place.
    void lift(i32 node) {
        i32 parent = nodes_[node].parent, above = nodes_[parent].parent;
        bool right = is_right(node);
        (above < 0 ? root_ : nodes_[above].child[is_right(parent)]) = node;
        i32 inner = nodes_[parent].child[right] = nodes_[node].child[!right];
        if (inner >= 0) nodes_[inner].parent = parent;
        nodes_[node].child[!right] = parent;
        nodes_[node].parent = above;
        nodes_[parent].parent = node;
    }

    void rebalance(i32 node) {
        while (is_red(nodes_[node].parent)) {
            i32 parent = nodes_[node].parent, grandparent = nodes_[parent].parent;
            i32 uncle = nodes_[grandparent].child[!is_right(parent)];
            nodes_[grandparent].red = true;
            if (is_red(uncle)) {
                nodes_[parent].red = nodes_[uncle].red = false;
                node = grandparent;
                continue;
            }
            if (is_right(node) != is_right(parent)) {
                lift(node);
                parent = node;
            }
            lift(parent);
            nodes_[parent].red = false;
            break;
        }
        nodes_[root_].red = false;
    }

    std::vector<Node> nodes_;
    i32 root_ = -1;
};

}  // namespace offperf
