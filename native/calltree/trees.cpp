#include "calltree/trees.hpp"

#include <cmath>
#include <vector>

#include "common/id_table.hpp"

namespace offperf {
namespace {

// The part of an item's chain that is not yet in the tree.
struct Tail {
    i32 item;
    i32 done;
};

std::vector<std::vector<Tail>> tails_of_rows(const Items& items, const TreeRequest& request) {
    IdTable chosen;
    for (size_t row = 0; row < request.key.size; ++row)
        if (size_t(chosen.intern(u32(request.context.at(row)), u32(request.key[row]))) != row)
            throw std::invalid_argument("a row is chosen twice");
    std::vector<std::vector<Tail>> tails(chosen.size());
    for (i32 item = 0; size_t(item) < items.size(); ++item) {
        auto add = [&](i32 key, i32 done) {
            i32 row = key < 0 ? -1 : chosen.find(u32(items.context[item]), u32(key));
            if (row >= 0 && (tails[row].empty() || tails[row].back().item != item)) tails[row].push_back({item, done});
        };
        Chain chain = items.chain(item);
        if (!chain.length) continue;
        if (!request.rooted) add(items.own_key[item], 0);
        if (!items.key_of_frame.empty())
            for (i32 index = 0; index < chain.length; ++index) add(items.key_at(chain, index), index);
        if (request.rooted) add(items.own_key[item], items.outermost_first ? chain.length - 1 : 0);
    }
    return tails;
}

class Grower {
public:
    Grower(const Items& items, const TreeRequest& request) : items_(items), request_(request) {
        for (i32 node : request.node_of_frame)
            if (node < 0 || size_t(node) >= request.node_of_frame.size) throw std::out_of_range("a bad node id");
        branch_of_node_.assign(request.node_of_frame.size, -1);
        trees_.frame_starts.push_back(0);
    }

    void grow(const std::vector<Tail>& tails) {
        paths_.clear();
        Branch root{0, tails.size(), 0, 0, -1, -1};
        for (Tail tail : tails) {
            paths_.push_back({items_.chain(tail.item).from(tail.done), tail.item, -1});
            root.period += items_.period[tail.item];
            root.count += items_.count[tail.item];
        }
        pending_.push_back(root);
        while (!pending_.empty()) {
            Branch branch = pending_.back();
            pending_.pop_back();
            add_node(branch);
        }
    }
    Trees take() { return std::move(trees_); }

private:
    struct Path {
        Chain rest;
        i32 item;
        i32 branch;
    };
    // paths_[begin:end], which all go on with the same node.
    struct Branch {
        size_t begin, end;
        u64 period, count;
        i32 node, parent;
    };

    i32 node_at(const Chain& chain, i32 index) const {
        return request_.node_of_frame.at(items_.frames[chain.position(index)]);
    }

    i32 shared_length(const Branch& branch) const {
        const Chain& first = paths_[branch.begin].rest;
        i32 shared = first.length;
        for (size_t path = branch.begin + 1; path < branch.end && shared > 1; ++path) {
            const Chain& other = paths_[path].rest;
            i32 limit = std::min(shared, other.length);
            for (shared = 1; shared < limit && node_at(first, shared) == node_at(other, shared);) ++shared;
        }
        return shared;
    }

    void add_node(const Branch& branch) {
        i32 id = static_cast<i32>(trees_.parent.size());
        i32 shared = branch.parent < 0 ? 0 : shared_length(branch);
        for (i32 index = 0; index < shared; ++index)
            trees_.frames.push_back(items_.frames[paths_[branch.begin].rest.position(index)]);
        trees_.frame_starts.push_back(static_cast<i64>(trees_.frames.size()));

        u64 own_period = 0, own_count = 0;
        forks_.clear();
        for (size_t index = branch.begin; index < branch.end; ++index) {
            Path& path = paths_[index];
            path.rest = path.rest.from(shared);
            path.branch = path.rest.length ? join_fork(path, id) : -1;
            if (path.rest.length) continue;
            own_period += items_.period[path.item];
            own_count += items_.count[path.item];
        }
        trees_.parent.push_back(branch.parent);
        trees_.period.push_back(branch.period);
        trees_.count.push_back(branch.count);
        trees_.own_period.push_back(own_period);
        trees_.own_count.push_back(own_count);
        queue_forks(branch, std::max(double(request_.min_period),
                                     std::ceil(double(branch.period - own_period) * request_.min_share)));
    }

    // Until the forks are queued, `end` counts a fork's paths.
    i32 join_fork(const Path& path, i32 parent) {
        i32 node = node_at(path.rest, 0);
        i32& slot = branch_of_node_[node];
        if (slot < 0) {
            slot = static_cast<i32>(forks_.size());
            forks_.push_back({0, 0, 0, 0, node, parent});
        }
        Branch& fork = forks_[slot];
        ++fork.end;
        fork.period += items_.period[path.item];
        fork.count += items_.count[path.item];
        return slot;
    }

    // Paths keep their order, so a node shows the frames of the first sample that reached it.
    void queue_forks(const Branch& branch, double threshold) {
        size_t kept = branch.begin;
        for (Branch& fork : forks_) {
            branch_of_node_[fork.node] = -1;
            size_t paths = fork.end;
            fork.begin = fork.end = kept;
            if (double(fork.period) >= threshold) kept += paths;
            else fork.node = -1;
        }
        moved_.resize(kept - branch.begin);
        for (size_t index = branch.begin; index < branch.end; ++index) {
            const Path& path = paths_[index];
            if (path.branch >= 0 && forks_[path.branch].node >= 0) moved_[forks_[path.branch].end++ - branch.begin] = path;
        }
        std::copy(moved_.begin(), moved_.end(), paths_.begin() + branch.begin);

        size_t first = pending_.size();
        for (const Branch& fork : forks_)
            if (fork.node >= 0) pending_.push_back(fork);
        std::sort(pending_.begin() + first, pending_.end(), [](const Branch& left, const Branch& right) {
            return left.period != right.period ? left.period < right.period : left.node > right.node;
        });
    }

    const Items& items_;
    const TreeRequest& request_;
    Trees trees_;
    std::vector<Path> paths_, moved_;
    std::vector<Branch> pending_, forks_;
    std::vector<i32> branch_of_node_;
};

}  // namespace

Trees grow_trees(const Items& items, const TreeRequest& request) {
    Grower grower(items, request);
    for (std::vector<Tail>& tails : tails_of_rows(items, request)) grower.grow(std::exchange(tails, {}));
    return grower.take();
}

}  // namespace offperf
