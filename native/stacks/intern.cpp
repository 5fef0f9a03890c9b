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
    ChainReader(const Records& records, const DeferredChains& deferred, const std::vector<UserChains>& user_chains)
        : records_(records), deferred_(deferred), user_chains_(user_chains), next_user_chain_(user_chains.size()) {}

    u8 read(i64 sample_row, const Sample& sample, std::vector<ChainFrame>& frames) {
        frames.clear();
        end_ = kChainComplete;
        user_start_ = kNoUserPart;
        read_recorded(sample, frames);
        const EventLayout& layout = records_.layout(sample.event);
        if (layout.branch_sample_type & kBranchCallStack && sample.branch_count && user_start_ != kNoUserPart)
            read_branch_call_stack(sample, frames);
        for (size_t source = 0; source < user_chains_.size(); ++source) splice(source, sample_row, frames);
        if (frames.empty() && layout.sample_type & kSampleStackUser)
            frames.push_back({sample.ip, kExactAddress, static_cast<u8>(sample.misc & 7)});
        return end_;
    }

private:
    static constexpr size_t kNoUserPart = SIZE_MAX;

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
                const Cursor* found = deferred_.find(chain.read<u64>(), sample.tid);
                mode = kModeUser, user_start_ = frames.size();
                if (found) chain = *found;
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

    void splice(size_t source, i64 sample_row, std::vector<ChainFrame>& frames) {
        const UserChains& chains = user_chains_[source];
        size_t& row = next_user_chain_[source];
        if (row == chains.samples.size || chains.samples[row] != sample_row) return;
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
    const DeferredChains& deferred_;
    const std::vector<UserChains>& user_chains_;
    std::vector<size_t> next_user_chain_;
    size_t user_start_ = kNoUserPart;
    u8 end_ = kChainComplete;
};

// A thread's next stack mostly shares its outer frames with the last, and those need no lookup.
struct RecentStack {
    i32 pid = 0;
    Lifetime epochs;
    std::vector<ChainFrame> frames;
    std::vector<i32> nodes_from_root;
};

}  // namespace

DeferredChains::DeferredChains(const Records& records, Span<u64> offsets) {
    for (u64 offset : offsets) {
        try {
            Cursor record = records.data().at(offset);
            Cursor body = record.window(read_header(record).size - kRecordHeaderSize);
            u64 cookie = body.read<u64>(), count = body.read<u64>();
            Cursor addresses = body.window(std::min(count, body.remaining() / 8) * 8);
            size_t id = ids_.intern(cookie, records.parse_trailer(offset).tid);
            if (id == chains_.size()) chains_.push_back(addresses);
        } catch (const Malformed&) {
            // Its samples keep their kernel frames and are marked as lacking the rest.
        }
    }
}

SampleStacks intern_stacks(const Records& records, Span<u64> offsets, Span<i32> epochs, const DeferredChains& deferred,
                           const std::vector<UserChains>& user_chains, AddressSpaces& spaces, LocationTable& locations,
                           TreeBuilder& tree) {
    SampleStacks stacks{Column<i32>(offsets.size), Column<u8>(offsets.size)};
    ChainReader reader(records, deferred, user_chains);
    std::vector<RecentStack> recent_by_thread(256);
    std::vector<ChainFrame> frames;
    for (size_t row = 0; row < offsets.size; ++row) {
        Sample sample = records.parse_sample(offsets[row]);
        stacks.end[row] = reader.read(row, sample, frames);
        spaces.advance_to(epochs.at(row));

        RecentStack& recent = recent_by_thread[static_cast<u32>(sample.tid) % recent_by_thread.size()];
        if (recent.pid != sample.pid || !recent.epochs.holds(epochs[row])) {
            recent.frames.clear();
            recent.pid = sample.pid;
            recent.epochs = spaces.unchanged(sample.pid);
        }
        auto fresh = std::mismatch(frames.rbegin(), frames.rend(), recent.frames.rbegin(), recent.frames.rend()).first;
        recent.nodes_from_root.resize(fresh - frames.rbegin());

        i32 node = recent.nodes_from_root.empty() ? -1 : recent.nodes_from_root.back();
        for (; fresh != frames.rend(); ++fresh) {
            node = tree.child(node, locations.locate(spaces, sample.pid, fresh->address, fresh->kind, fresh->cpu_mode));
            recent.nodes_from_root.push_back(node);
        }
        stacks.node[row] = node;
        recent.frames.swap(frames);
    }
    return stacks;
}

}  // namespace offperf
