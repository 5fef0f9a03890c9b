// Grows a call tree in which equal paths are one node. Parents precede their children, and -1 is the empty stack.
#pragma once

#include "common/id_table.hpp"

namespace offperf {

// Most nodes have one child, which the node itself remembers; only further children need the hash table.
class TreeBuilder {
public:
    i32 child(i32 caller, i32 child_frame) {
        i32 first = first_child_.span().at(caller + 1);
        if (first < 0) {
            i32 node = add(caller, child_frame);
            return first_child_[caller + 1] = node;
        }
        if (frame[first] == child_frame) return first;
        size_t other = others_.intern(static_cast<u32>(caller), child_frame);
        if (other == other_nodes_.size()) other_nodes_.push_back(add(caller, child_frame));
        return other_nodes_[other];
    }

    Column<i32> parent, frame;

private:
    i32 add(i32 caller, i32 child_frame) {
        if (parent.size() == INT32_MAX - 1) throw std::length_error("more than 2^31 distinct stack frames");
        parent.push_back(caller);
        frame.push_back(child_frame);
        first_child_.push_back(-1);
        return static_cast<i32>(parent.size() - 1);
    }

    Column<i32> first_child_{1, -1};  // by node + 1, so that the roots have a parent too
    IdTable others_;
    Column<i32> other_nodes_;
};

}  // namespace offperf
