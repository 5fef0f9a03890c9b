#include "stacks/intern.hpp"

namespace offperf {
namespace {

constexpr u64 kLowestMarker = u64(0) - 4095;
constexpr u64 kMarkHypervisor = u64(0) - 32, kMarkKernel = u64(0) - 128, kMarkUser = u64(0) - 512;
constexpr u64 kMarkDeferred = u64(0) - 640, kMarkGuest = u64(0) - 2048;
constexpr u64 kMarkGuestKernel = u64(0) - 2176, kMarkGuestUser = u64(0) - 2560;

// As in offperf.model.diagnostics.StackEnd.
enum ChainEnd : u8 { kChainComplete = 0, kChainBad = 9, kChainDeferredPartMissing = 10 };

struct ChainFrame {
    u64 address;
    u8 kind, cpu_mode;
    ChainFrame() = default;
    ChainFrame(u64 at, u8 address_kind, u8 mode) : address(at), kind(address_kind), cpu_mode(mode) {}
    bool operator==(const ChainFrame& other) const {
        return address == other.address && kind == other.kind && cpu_mode == other.cpu_mode;
    }
};

// Collects a sample's frames, innermost first, from wherever the recording keeps them.
class ChainReader {
public:
    ChainReader(const Records& records, Span<u64> deferred_offsets, const std::vector<UserChains>& user_chains)
        : records_(records), user_chains_(user_chains), next_user_chain_(user_chains.size()) {
        for (u64 offset : deferred_offsets) index_deferred(offset);
    }

    u8 read(i64 position, const Sample& sample, std::vector<ChainFrame>& frames) {
        frames.clear();
        end_ = kChainComplete;
        user_start_ = kNoUserPart;
        read_recorded(sample, frames);
        const EventLayout& layout = records_.layout(sample.event);
        if (layout.branch_sample_type & kBranchCallStack && sample.branch_count && user_start_ != kNoUserPart)
            read_branch_call_stack(sample, frames);
        for (size_t source = 0; source < user_chains_.size(); ++source) splice(source, position, frames);
        if (frames.empty() && layout.sample_type & kSampleStackUser)
            frames.push_back({sample.ip, kExactAddress, static_cast<u8>(sample.misc & 7)});
        return end_;
    }

private:
    static constexpr size_t kNoUserPart = SIZE_MAX;

    void index_deferred(u64 offset) {
        try {
            Cursor record = records_.data().at(offset);
            Cursor body = record.window(read_header(record).size - kRecordHeaderSize);
            u64 cookie = body.read<u64>(), count = body.read<u64>();
            Cursor addresses = body.window(std::min(count, body.remaining() / 8) * 8);
            size_t id = deferred_ids_.intern(cookie, records_.parse_trailer(offset).tid);
            if (id == deferred_.size()) deferred_.push_back(addresses);
        } catch (const Malformed&) {
            // Its samples keep their kernel frames and are marked as lacking the rest.
        }
    }

    void read_recorded(const Sample& sample, std::vector<ChainFrame>& frames) {
        Cursor chain = records_.data().at(sample.chain_at).window(sample.chain_count * 8);
        u8 mode = kModeUser, kind = kExactAddress;
        for (bool deferred = false; !chain.at_end();) {
            u64 word = chain.read<u64>();
            if (word < kLowestMarker) {
                frames.emplace_back(word, std::exchange(kind, kReturnAddress), mode);
                continue;
            }
            kind = kExactAddress;
            if (word == kMarkKernel) mode = kModeKernel;
            else if (word == kMarkHypervisor) mode = kModeHypervisor;
            else if (word == kMarkGuest || word == kMarkGuestKernel) mode = kModeGuestKernel;
            else if (word == kMarkGuestUser) mode = kModeGuestUser;
            else if (word == kMarkUser) mode = kModeUser, user_start_ = std::min(user_start_, frames.size());
            else if (word == kMarkDeferred && !chain.at_end() && !std::exchange(deferred, true)) {
                i32 found = deferred_ids_.find(chain.read<u64>(), sample.tid);
                mode = kModeUser, user_start_ = frames.size();
                if (found >= 0) chain = deferred_[found];
                else end_ = kChainDeferredPartMissing;
            } else {
                // Nothing says which mode the rest is in, and as in perf the chain is not trusted.
                frames.clear();
                user_start_ = kNoUserPart;
                end_ = kChainBad;
                return;
            }
        }
    }

    // The hardware's stack of calls: the newest call's target, then every call instruction.
    void read_branch_call_stack(const Sample& sample, std::vector<ChainFrame>& frames) const {
        frames.resize(user_start_);
        auto add = [&](u64 at) { frames.push_back({records_.data().at(at).read<u64>(), kExactAddress, kModeUser}); };
        add(sample.branches_at + 8);
        for (u64 index = 0; index < sample.branch_count; ++index) add(sample.branches_at + 24 * index);
    }

    void splice(size_t source, i64 position, std::vector<ChainFrame>& frames) {
        const UserChains& chains = user_chains_[source];
        size_t& row = next_user_chain_[source];
        if (row == chains.samples.size || chains.samples[row] != position) return;
        size_t start = chains.starts.at(row), end = chains.starts.at(row + 1);
        size_t insert_at = std::min(user_start_, frames.size());
        if (!chains.follow_leaf) {
            if (end > start) frames.resize(insert_at);
            end_ = chains.ends.at(row);
        } else if (insert_at++ == frames.size()) {
            end = start;
        }
        for (size_t index = start; index < end; ++index)
            frames.insert(frames.begin() + insert_at++, {chains.addresses.at(index), chains.kinds.at(index), kModeUser});
        ++row;
    }

    const Records& records_;
    const std::vector<UserChains>& user_chains_;
    std::vector<size_t> next_user_chain_;
    IdTable deferred_ids_;
    std::vector<Cursor> deferred_;
    size_t user_start_ = kNoUserPart;
    u8 end_ = kChainComplete;
};

// Most nodes have one child, which the node itself remembers; only further children need the hash table.
class NodeFinder {
public:
    explicit NodeFinder(StackTree& tree) : tree_(tree) {}

    i32 child(i32 parent, i32 location) {
        i32 first = first_child_[parent + 1];
        if (first < 0) return first_child_[parent + 1] = add(parent, location);
        if (tree_.location[first] == location) return first;
        size_t other = others_.intern(static_cast<u32>(parent), location);
        if (other == other_nodes_.size()) other_nodes_.push_back(add(parent, location));
        return other_nodes_[other];
    }

private:
    i32 add(i32 parent, i32 location) {
        if (tree_.parent.size() == INT32_MAX - 1) throw std::length_error("more than 2^31 distinct stack frames");
        tree_.parent.push_back(parent);
        tree_.location.push_back(location);
        first_child_.push_back(-1);
        return static_cast<i32>(tree_.parent.size() - 1);
    }

    StackTree& tree_;
    Column<i32> first_child_{1, -1};  // by node + 1, so that the roots have a parent too
    IdTable others_;
    Column<i32> other_nodes_;
};

// A thread's next stack mostly shares its outer frames with the last, and those need no lookup.
struct RecentStack {
    i32 pid = 0;
    u64 version = 0;
    std::vector<ChainFrame> frames;
    std::vector<i32> nodes_from_root;
};

}  // namespace

StackTree intern_stacks(const Records& records, Span<u64> sample_offsets, Span<u64> deferred_offsets,
                        const std::vector<UserChains>& user_chains, AddressSpaces& spaces, LocationTable& locations) {
    StackTree tree{{}, {}, Column<i32>(sample_offsets.size), Column<u8>(sample_offsets.size)};
    ChainReader reader(records, deferred_offsets, user_chains);
    NodeFinder nodes(tree);
    std::vector<RecentStack> recent_by_thread(256);
    std::vector<ChainFrame> frames;
    for (size_t position = 0; position < sample_offsets.size; ++position) {
        Sample sample = records.parse_sample(sample_offsets[position]);
        tree.end_of_sample[position] = reader.read(position, sample, frames);
        spaces.advance_to(position);

        RecentStack& recent = recent_by_thread[static_cast<u32>(sample.tid) % recent_by_thread.size()];
        u64 version = spaces.version(sample.pid);
        if (recent.pid != sample.pid || recent.version != version) recent.frames.clear();
        auto fresh = std::mismatch(frames.rbegin(), frames.rend(), recent.frames.rbegin(), recent.frames.rend()).first;
        recent.nodes_from_root.resize(fresh - frames.rbegin());

        i32 node = recent.nodes_from_root.empty() ? -1 : recent.nodes_from_root.back();
        for (; fresh != frames.rend(); ++fresh) {
            // A caller belongs to the mapping of its call, which may be that mapping's last instruction.
            bool is_caller = fresh->kind == kReturnAddress;
            i32 mapping = spaces.find(fresh->cpu_mode, sample.pid, fresh->address - is_caller);
            if (mapping < 0 && is_caller) mapping = spaces.find(fresh->cpu_mode, sample.pid, fresh->address);
            i32 location = locations.intern(mapping, fresh->address, fresh->kind, fresh->cpu_mode);
            node = nodes.child(node, location);
            recent.nodes_from_root.push_back(node);
        }
        tree.of_sample[position] = node;
        recent.pid = sample.pid;
        recent.version = version;
        recent.frames.swap(frames);
    }
    return tree;
}

}  // namespace offperf
