#include "calltree/row_tree.hpp"

#include <cmath>
#include <numeric>

namespace offperf {

// A row's graph holds every stack from the row's first frame on, except that the row's own samples bring their whole
// stacks. So they are added once from the start, and taken out once from that frame.
class GraphGrower {
public:
    GraphGrower(const RowTree& tree, const GraphRequest& request)
        : tree_(tree), nodes_(tree.nodes_), request_(request), fork_of_label_(tree.label_count_, -1) {
        graphs_.frame_starts.push_back(0);
    }

    Graphs grow() {
        for (i32 row : request_.rows) {
            copies_.clear();
            next_.clear();
            if (size_t(row) >= tree_.nodes_of_row_.first.size()) throw std::out_of_range("no such row has been weighed");
            request_.outermost_first ? start_downwards(row) : start_upwards(row);
            Weight total;
            for (const Path& path : next_) total += path.weight;
            split_next();
            add_node(-1, total);
            while (!pending_.empty()) grow_branch();
        }
        return std::move(graphs_);
    }

private:
    using Node = RowTree::Node;

    // Stacks that stand at one node of the tree.
    struct Path {
        i32 node;
        i32 first_item;
        bool taken_out;
        Weight weight;
    };
    // Paths that go on with the same label.
    struct Fork {
        i32 label;
        i32 parent;
        Weight weight;
        std::vector<Path> paths;
    };

    // Ids past the tree's end are copies that hold only the row's own samples.
    const Node& node_at(i32 id) const { return size_t(id) < nodes_.size() ? nodes_[id] : copies_[id - nodes_.size()]; }

    void start_at(i32 id, bool taken_out) {
        const Node& node = node_at(id);
        next_.push_back({id, node.first_item, taken_out, taken_out ? -node.weight : node.weight});
    }

    void start_downwards(i32 row) {
        for (i32 node = tree_.nodes_of_row_.first[row]; node >= 0; node = tree_.nodes_of_row_.next[node])
            if (nodes_[node].outer < 0) start_at(node, false);
        copy_own_stacks(row);
        for (size_t copy = 0; copy < copies_.size(); ++copy) {
            i32 id = static_cast<i32>(nodes_.size() + copy);
            if (copies_[copy].caller < 0) start_at(id, false);
            if (copies_[copy].row == row && copies_[copy].outer < 0) start_at(id, true);
        }
    }

    // When rooted, only the last frames of the stacks that lack the row.
    void copy_own_stacks(i32 row) {
        IdTable copy_ids;
        std::vector<i32> originals;
        for (i32 item = tree_.items_of_row_.first[row]; item >= 0; item = tree_.items_of_row_.next[item]) {
            const RowTree::Item& own = tree_.items_[item];
            if (request_.rooted && own.innermost >= 0) continue;
            for (i32 node = own.leaf; node >= 0 && size_t(copy_ids.intern(0, node)) == copies_.size();) {
                Node copy = nodes_[node];
                copy.first_callee = copy.next_sibling = -1;
                copy.first_item = item;
                copy.weight = {};
                if (request_.rooted) copy.caller = -1;
                copies_.push_back(copy);
                originals.push_back(std::exchange(node, copy.caller));
            }
            copies_[copy_ids.find(0, own.leaf)].weight += own.weight;
        }
        std::vector<i32> callees_first(copies_.size());
        std::iota(callees_first.begin(), callees_first.end(), 0);
        std::sort(callees_first.begin(), callees_first.end(), [&](i32 a, i32 b) { return originals[a] > originals[b]; });
        for (i32 copy : callees_first) {
            if (copies_[copy].caller < 0) continue;
            Node& caller = copies_[copy_ids.find(0, copies_[copy].caller)];
            caller.weight += copies_[copy].weight;
            copies_[copy].next_sibling = std::exchange(caller.first_callee, static_cast<i32>(nodes_.size()) + copy);
        }
    }

    void start_upwards(i32 row) {
        IdTable path_ids;
        auto add = [&](i32 node, i32 item, Weight weight) {
            size_t path = path_ids.intern(0, node);
            if (path == next_.size()) next_.push_back({node, item, false, {}});
            next_[path].weight += weight;
        };
        for (i32 id = tree_.nodes_of_row_.first[row]; id >= 0; id = tree_.nodes_of_row_.next[id]) {
            const Node& node = nodes_[id];
            add(id, node.first_item, node.weight);
            if (node.outer >= 0) add(node.outer, node.first_item, -node.weight);
        }
        for (i32 item = tree_.items_of_row_.first[row]; item >= 0; item = tree_.items_of_row_.next[item]) {
            const RowTree::Item& own = tree_.items_[item];
            i32 inner = own.innermost;
            if (inner >= 0 && request_.rooted) continue;
            add(own.leaf, item, own.weight);
            if (inner >= 0) add(inner, item, -own.weight);
        }
        next_.erase(std::remove_if(next_.begin(), next_.end(), [](const Path& path) { return !path.weight.count; }),
                    next_.end());
    }

    // Shows the frame of the first sample that came this way, and moves on by one frame.
    void advance(const std::vector<Path>& paths) {
        const Path* first = nullptr;
        next_.clear();
        for (const Path& path : paths) {
            if (!path.taken_out && (!first || path.first_item < first->first_item)) first = &path;
            const Node& node = node_at(path.node);
            if (request_.outermost_first)
                for (i32 callee = node.first_callee; callee >= 0; callee = node_at(callee).next_sibling)
                    start_at(callee, path.taken_out);
            else if (node.caller >= 0)
                next_.push_back({node.caller, path.first_item, false, path.weight});
        }
        graphs_.frames.push_back(node_at((first ? first : &paths.front())->node).frame);
    }

    void split_next() {
        forks_.clear();
        for (const Path& path : next_) {
            i32 label = node_at(path.node).label;
            i32& slot = fork_of_label_[label];
            if (slot < 0) {
                slot = static_cast<i32>(forks_.size());
                forks_.push_back({label, -1, {}, {}});
            }
            forks_[slot].weight += path.weight;
            forks_[slot].paths.push_back(path);
        }
        for (const Fork& fork : forks_) fork_of_label_[fork.label] = -1;
        forks_.erase(std::remove_if(forks_.begin(), forks_.end(), [](const Fork& fork) { return !fork.weight.count; }),
                     forks_.end());
    }

    void grow_branch() {
        Fork branch = std::move(pending_.back());
        pending_.pop_back();
        for (;; branch.paths = std::move(forks_[0].paths)) {
            advance(branch.paths);
            split_next();
            if (forks_.size() != 1 || forks_[0].weight.count != branch.weight.count) break;
        }
        add_node(branch.parent, branch.weight);
    }

    // Ends a node at the frames so far, and queues those of `forks_` that reach the threshold.
    void add_node(i32 parent, Weight weight) {
        Weight below;
        for (const Fork& fork : forks_) below += fork.weight;
        double threshold = std::max(double(request_.min_period), std::ceil(double(below.period) * request_.min_share));
        size_t first = pending_.size();
        for (Fork& fork : forks_) {
            fork.parent = static_cast<i32>(graphs_.parent.size());
            if (double(fork.weight.period) >= threshold) pending_.push_back(std::move(fork));
        }
        std::sort(pending_.begin() + first, pending_.end(), [](const Fork& a, const Fork& b) {
            return a.weight.period != b.weight.period ? a.weight.period < b.weight.period : a.label > b.label;
        });
        graphs_.frame_starts.push_back(static_cast<i64>(graphs_.frames.size()));
        graphs_.parent.push_back(parent);
        graphs_.period.push_back(weight.period);
        graphs_.count.push_back(weight.count);
        graphs_.own_period.push_back(weight.period - below.period);
        graphs_.own_count.push_back(weight.count - below.count);
    }

    const RowTree& tree_;
    const std::vector<Node>& nodes_;
    const GraphRequest& request_;
    Graphs graphs_;
    std::vector<Node> copies_;
    std::vector<Path> next_;
    std::vector<Fork> forks_, pending_;
    std::vector<i32> fork_of_label_;
};

Graphs RowTree::grow(const GraphRequest& request) const { return GraphGrower(*this, request).grow(); }

}  // namespace offperf
