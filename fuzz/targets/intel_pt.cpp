// Parts: settings; code, which is mapped for a process and for the kernel; text pokes; the packets of two buffers.
#include "intel_pt/sampler.hpp"
#include "intel_pt/walker.hpp"
#include "parts.hpp"

using namespace offperf;
using namespace offperf::pt;

constexpr u64 kUser = 0x400000, kKernel = 0xffffffff81000000, kStartNs = 1000000;
constexpr size_t kMostSteps = 300, kMostSamples = 100, kMostRounds = 200;
constexpr i32 kPid = 7;

static std::vector<PokedByte> pokes_of(Bytes bytes) {
    std::vector<PokedByte> pokes;
    for (size_t at = 0; at + 2 < bytes.size; at += 3) {
        pokes.push_back({kKernel + at, 0, bytes[at]});
        pokes.push_back({kKernel + at, kStartNs + 16 * bytes[at + 1], bytes[at + 2] - 1});
    }
    return pokes;
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    Parts parts(data, size);
    std::vector<u64> words = parts.next_words(8);
    auto bit = [&](unsigned number) { return (words[0] >> number & 1) != 0; };
    ClockSettings clock{words[1], words[2], words[3] & 63, words[3] >> 8 & 15, words[4] & 0xffffffff, words[4] >> 32,
                        words[5], bit(0), bit(1)};
    WalkSettings walk{clock, bit(2), !bit(3), !bit(4), bit(5), bit(6), static_cast<unsigned>(words[0] >> 7 & 3)};
    SampleSettings wanted{static_cast<u32>(words[6]), static_cast<u32>(words[6] >> 32), words[7], bit(9), bit(10), bit(11),
                          static_cast<u32>(words[0] >> 16 & 15), static_cast<u32>(words[0] >> 20 & 15)};
    Bytes code = parts.next();
    CodeStore store(pokes_of(parts.next()), u64{1} << 63);

    AddressSpaces spaces;
    spaces.apply({{kUser, kUser + 0x1000, 0, SpaceChange::kMap, kPid, 0},
                  {kKernel, kKernel + 0x1000, 0, SpaceChange::kMap, kKernelSpace, 1},
                  {kKernel + 40, kKernel + 80, 1, SpaceChange::kMap, kKsymbolSpace, 2},
                  {kUser + 64, kUser + 0x2000, 2, SpaceChange::kMap, kPid, 3}});
    static const u64 epoch_ends[] = {kStartNs + 100, kStartNs + 700};
    Schedule schedule{{{0, 0, kPid, kPid}, {kStartNs + 200, kStartNs + 210, 0, 0}, {kStartNs + 300, kStartNs + 310, kPid, 8}},
                      {epoch_ends, 2}, bit(12) ? kKernel + 16 : 0};

    std::deque<Walker> walkers;
    for (unsigned lane = 0; lane < 2; ++lane) {
        Bytes packets = parts.next();
        auto start = static_cast<Segment::Start>((words[0] >> (24 + 2 * lane) & 3) % 3);
        Segment segment{packets, packets.size >> bit(13), 0, 0, start, bit(14), bit(15) ? kStartNs : 0};
        walkers.emplace_back(walk, store, schedule, spaces, segment);
    }
    static const i32 cpus[] = {0, 1};
    Sampler sampler(wanted, store, {cpus, 2}, {{kPid, 2}}, {{kStartNs + 50, kPid, kPid, 0, 0}});
    for (size_t round = 0; round < kMostRounds; ++round) {
        i32 lane = sampler.run(kMostSamples);
        if (lane == Sampler::kDone) break;
        if (lane == Sampler::kFull) {
            sampler.take_samples();
            continue;
        }
        Walker::Status status;
        while ((status = walkers[lane].walk(kMostSteps)) == Walker::kNeedsCode) {
            auto [mapping, address] = walkers[lane].wanted();
            u64 start = address >> 63 ? kKernel : kUser;
            if (address - start < code.size) store.supply(mapping, address, start, code.size, code);
            else store.supply(mapping, address, address, 1, {});
        }
        sampler.feed(lane, walkers[lane].take_path());
        if (status == Walker::kDone) sampler.close(lane);
    }
    return 0;
}
