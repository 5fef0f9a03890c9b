// The packets of Intel Processor Trace, as in the chapter of that name in volume 3 of Intel's manual.
#pragma once

#include "common/cursor.hpp"

namespace offperf::pt {

enum class PacketType : u8 {
    // These steer the walk through the code.
    kTnt, kTip, kTipEnable, kTipDisable, kFup, kOverflow, kPsb, kPsbEnd, kPtwrite, kBad, kEnd,
    // These only say something on the side.
    kIgnored, kTsc, kTma, kMtc, kCyc, kCbr, kModeExec, kModeTsx, kPip, kMwait, kPowerEntry, kExecutionStop, kPowerExit,
    kEvent, kEventData, kBlockItem, kBlockEnd, kTrigger,
};

// The items of a PEBS record that samples are made of, as in `Packet::count`.
enum BlockItem : u8 { kPebsIp = 0x40, kPebsCounters = 0x41, kPebsDataAddress = 0x50, kPebsLatency = 0x52 };

struct Packet {
    PacketType type;
    bool has_ip = false;  // a TIP or FUP holds an address; any other packet is followed by a FUP of its own
    u8 count = 0;         // the bits in a TNT, the oldest highest; the type of event data; a block item's block and id
    u64 value = 0;

    bool steers() const { return type < PacketType::kIgnored; }
};

// Addresses are compressed against the one before, so packets are read in order from a PSB. A copy reads ahead.
class PacketReader {
public:
    static constexpr u64 kPsbSize = 16;

    explicit PacketReader(Bytes bytes) : cursor_(bytes, false) {}

    u64 position() const { return cursor_.position(); }

    // A packet that the data cuts short counts as its end.
    Packet next() {
        u8 first = 0;
        while (!first) {
            if (cursor_.at_end()) return {PacketType::kEnd};
            first = cursor_.read<u8>();
        }
        if (first == 2) return extended();
        if (!(first & 1)) {
            if (!item_size_ || (first & 7) != 4) return taken_bits(first >> 1);
            Packet item = payload(PacketType::kBlockItem, item_size_);
            item.count = block_ < 16 && first >> 3 < 16 ? static_cast<u8>(block_ << 4 | first >> 3) : 0;
            return item;
        }
        if (first & 2) return cycles(first);
        switch (first & 0x1f) {
            case 0x0d: return address(PacketType::kTip, first >> 5);
            case 0x11: return address(PacketType::kTipEnable, first >> 5);
            case 0x01: return address(PacketType::kTipDisable, first >> 5);
            case 0x1d: return address(PacketType::kFup, first >> 5);
        }
        switch (first) {
            case 0x19: return payload(PacketType::kTsc, 7);
            case 0x59: return payload(PacketType::kMtc, 1);
            case 0x99: return mode();
            case 0xd9: return trigger();
        }
        return {PacketType::kBad};
    }

    // Goes to the first PSB at or after `from`, or to the end.
    void seek_psb(u64 from) {
        for (u64 at = from; at + kPsbSize <= cursor_.end(); ++at) {
            if (!is_psb(at)) continue;
            // The packet before may end in bytes that look like a PSB's.
            while (is_psb(at + 2) && !is_psb(at + kPsbSize)) at += 2;
            return cursor_.seek(at);
        }
        cursor_.seek(cursor_.end());
    }

private:
    bool is_psb(u64 at) const {
        constexpr u64 kHalf = 0x8202820282028202;
        return at + kPsbSize <= cursor_.end() && cursor_.peek<u64>(at) == kHalf && cursor_.peek<u64>(at + 8) == kHalf;
    }

    Packet payload(PacketType type, unsigned size, bool has_ip = false) {
        if (cursor_.remaining() >= size) return {type, has_ip, 0, cursor_.read_sized(size)};
        cursor_.seek(cursor_.end());
        return {PacketType::kEnd};
    }

    // The highest bit that is set only marks where the others start.
    static Packet taken_bits(u64 bits) {
        u8 count = bits >> 6 ? 6 : 0;
        while (bits >> (count + 1)) ++count;
        return {count ? PacketType::kTnt : PacketType::kIgnored, false, count, bits};
    }

    Packet cycles(u8 first) {
        u64 count = first >> 3;
        bool goes_on = first & 4;
        for (unsigned shift = 5; goes_on; shift += 7) {
            if (cursor_.at_end()) return {PacketType::kEnd};
            if (shift >= 64) return {PacketType::kBad};
            u8 byte = cursor_.read<u8>();
            count |= static_cast<u64>(byte >> 1) << shift;
            goes_on = byte & 1;
        }
        return {PacketType::kCyc, false, 0, count};
    }

    Packet address(PacketType type, unsigned form) {
        static constexpr u8 kSizes[] = {0, 2, 4, 6, 6, 0, 8, 0};
        if (!kSizes[form]) return {form ? PacketType::kBad : type};
        Packet packet = payload(type, kSizes[form], true);
        if (form == 3) packet.value |= packet.value >> 47 ? ~u64{0} << 48 : 0;
        else if (form != 6) packet.value |= last_ip_ & ~u64{0} << 8 * kSizes[form];
        last_ip_ = packet.value;
        return packet;
    }

    Packet mode() {
        Packet packet = payload(PacketType::kModeExec, 1);
        if (packet.value >> 5) packet.type = packet.value >> 5 == 1 ? PacketType::kModeTsx : PacketType::kBad;
        return packet;
    }

    Packet trigger() {
        Packet packet = payload(PacketType::kTrigger, 2);
        return packet.type == PacketType::kEnd ? packet : payload(packet.type, packet.value & 0x40 ? 2 : 0, packet.value & 0x80);
    }

    Packet extended() {
        if (cursor_.at_end()) return {PacketType::kEnd};
        u8 second = cursor_.read<u8>();
        switch (second) {
            case 0x82:
                if (!is_psb(position() - 2) && cursor_.remaining() >= kPsbSize - 2) return {PacketType::kBad};
                last_ip_ = item_size_ = 0;
                return payload(PacketType::kPsb, 8), payload(PacketType::kPsb, 6);
            case 0x23: return {PacketType::kPsbEnd};
            case 0xf3: return item_size_ = 0, Packet{PacketType::kOverflow};
            case 0xa3: {
                Packet packet = payload(PacketType::kTnt, 6);
                return packet.type == PacketType::kEnd ? packet : taken_bits(packet.value);
            }
            case 0x43: return payload(PacketType::kPip, 6);
            case 0x03: return payload(PacketType::kCbr, 2);
            case 0x73: return payload(PacketType::kTma, 5);
            case 0x83: return {PacketType::kIgnored};              // TraceStop, which follows a TIP.PGD
            case 0xc8: return payload(PacketType::kIgnored, 5);    // VMCS
            case 0xc3: {                                           // MNT
                Packet third = payload(PacketType::kBad, 1);
                return third.value == 0x88 ? payload(PacketType::kIgnored, 8) : third;
            }
            case 0x12: case 0x92: return payload(PacketType::kPtwrite, 4, second >> 7);
            case 0x32: case 0xb2: return payload(PacketType::kPtwrite, 8, second >> 7);
            case 0x62: case 0xe2: return {PacketType::kExecutionStop, second > 0x7f};
            case 0xc2: return payload(PacketType::kMwait, 8);
            case 0x22: return payload(PacketType::kPowerEntry, 2);
            case 0xa2: return payload(PacketType::kPowerExit, 5);
            case 0x63: {  // BBP. Up to the end of the block, some short TNTs' codes are its items.
                Packet packet = payload(PacketType::kIgnored, 1);
                item_size_ = packet.value & 0x80 ? 4 : 8;
                block_ = packet.value & 0x1f;
                return packet;
            }
            case 0x33: case 0xb3: return item_size_ = 0, Packet{PacketType::kBlockEnd, second > 0x7f};
            case 0x13: {
                Packet packet = payload(PacketType::kEvent, 2);
                packet.has_ip = packet.value & 0x80;
                return packet;
            }
            case 0x53: {
                u8 kind = payload(PacketType::kEventData, 1).value & 0x3f;
                Packet packet = payload(PacketType::kEventData, 8);
                packet.count = kind;
                return packet;
            }
        }
        return {PacketType::kBad};
    }

    Cursor cursor_;
    u64 last_ip_ = 0;
    unsigned item_size_ = 0, block_ = 0;
};

}  // namespace offperf::pt
