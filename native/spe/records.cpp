#include "spe/records.hpp"

namespace offperf {
namespace {

constexpr u8 kPadding = 0x00, kEnd = 0x01, kTimestamp = 0x71, kPcHeader = 0xb0, kFirstWithPayload = 0x40;
// Several times what any processor writes. It bounds the work that one false start can cost.
constexpr int kMostPackets = 64;
constexpr u16 kAlwaysWritten = kSpePc | kSpeEvents | kSpeOperation;

enum class Outcome { kWhole, kCut, kDamaged };

// The top byte holds a tag or the exception level. Bit 55 says which half of the address space it is in.
u64 virtual_address(u64 payload) {
    constexpr u64 kTopByte = u64{0xff} << 56;
    return payload >> 55 & 1 ? payload | kTopByte : payload & ~kTopByte;
}

class RecordParser {
public:
    RecordParser(Cursor& cursor, u64 offset) : cursor_(cursor), offset_(offset) { record.offset = offset + cursor.position(); }

    Outcome parse() {
        for (int packets = 0; packets < kMostPackets; ++packets) {
            skip_padding(cursor_);
            if (cursor_.at_end()) return Outcome::kCut;
            u8 header = cursor_.read<u8>();
            if (header == kEnd) return ended();
            unsigned high_index = 0;
            if (header >> 4 == 2) {
                if (cursor_.at_end()) return Outcome::kCut;
                u8 first = std::exchange(header, cursor_.read<u8>());
                if (header == kPadding) {
                    if (!align(u64{2} << (first & 15))) return Outcome::kCut;
                    continue;
                }
                bool may_be_extended = first >> 2 == 8 && (is_address(header) || is_counter(header));
                high_index = may_be_extended ? (first & 3) << 3 : kUnknownIndex;
            }
            if (header < kFirstWithPayload) return Outcome::kDamaged;
            unsigned size = 1u << (header >> 4 & 3);
            if (size > cursor_.remaining()) return Outcome::kCut;
            u64 payload = cursor_.read_sized(size);
            if (high_index == kUnknownIndex) is_unusual_ = true;
            else if (!take(header, high_index | (header & 7), payload)) return Outcome::kDamaged;
            if (record.parts & kSpeTimestamp) return ended();
        }
        return Outcome::kDamaged;
    }

    // Whether it is so like what processors write that it can be trusted after damage.
    bool is_ordinary() const { return !is_unusual_ && is_complete() && record.pc % 2 == 0; }

    static void skip_padding(Cursor& cursor) {
        while (cursor.remaining() >= 8 && !cursor.peek<u64>(cursor.position())) cursor.skip(8);
        while (!cursor.at_end() && cursor.peek<u8>(cursor.position()) == kPadding) cursor.skip(1);
    }

    SpeRecord record{};

private:
    static constexpr unsigned kUnknownIndex = 32;
    static bool is_address(u8 header) { return header >> 3 == 0b10110; }
    static bool is_counter(u8 header) { return header >> 3 == 0b10011; }

    bool is_complete() const { return (record.parts & kAlwaysWritten) == kAlwaysWritten; }

    // Later versions of the architecture may add packets, but noise also looks like those.
    Outcome ended() const {
        return record.parts & kSpePc && (!is_unusual_ || is_complete()) ? Outcome::kWhole : Outcome::kDamaged;
    }

    bool align(u64 boundary) {
        u64 gap = (0 - (offset_ + cursor_.position())) % boundary;
        if (gap > cursor_.remaining()) return false;
        cursor_.skip(gap);
        return true;
    }

    // False if the record has that part already.
    template <class T>
    bool set(SpePart part, T& field, u64 value) {
        field = static_cast<T>(value);
        return !(std::exchange(record.parts, static_cast<u16>(record.parts | part)) & part);
    }

    bool take(u8 header, unsigned index, u64 payload) {
        if (is_address(header)) return take_address(index, payload);
        if (is_counter(header)) return index != 0 || set(kSpeLatency, record.latency, payload);
        if (header == kTimestamp) return set(kSpeTimestamp, record.timestamp, payload);
        if ((header & 0xcf) == 0x42) return set(kSpeEvents, record.events, payload);
        if ((header & 0xcf) == 0x43) return set(kSpeSource, record.source, payload);
        if (header >> 2 == 0b010010) {
            record.operation_class = header & 3;
            return set(kSpeOperation, record.subclass, payload);
        }
        // A kernel that runs at EL2 keeps the thread's id in that level's register.
        if (header == 0x64) return set(kSpeContextEl1, record.context, record.parts & kSpeContextEl2 ? record.context : payload);
        if (header == 0x65) return set(kSpeContextEl2, record.context, payload);
        return is_unusual_ = true;
    }

    bool take_address(unsigned index, u64 payload) {
        switch (index) {
            case 0: record.exception_level = payload >> 61 & 3; return set(kSpePc, record.pc, virtual_address(payload));
            case 1: return set(kSpeTarget, record.target, virtual_address(payload));
            case 2: return set(kSpeAddress, record.address, virtual_address(payload));
            case 3: return set(kSpePhysical, record.physical, payload << 8 >> 8);
            default: return true;
        }
    }

    Cursor& cursor_;
    const u64 offset_;
    bool is_unusual_ = false;
};

}  // namespace

SpeProgress decode_spe(Bytes data, u64 offset, bool is_lost, size_t most, Column<SpeRecord>& records) {
    Cursor cursor(data, false);
    u64 damaged_bytes = 0;
    for (size_t found = 0; found < most;) {
        RecordParser::skip_padding(cursor);
        if (cursor.at_end()) break;
        u64 start = cursor.position();
        Outcome outcome = Outcome::kDamaged;
        RecordParser parser(cursor, offset);
        if (!is_lost || cursor.peek<u8>(start) == kPcHeader) outcome = parser.parse();
        if (outcome == Outcome::kCut) return {start, damaged_bytes, is_lost};
        is_lost = outcome == Outcome::kDamaged || (is_lost && !parser.is_ordinary());
        if (is_lost) cursor.seek(start + 1), ++damaged_bytes;
        else records.push_back(parser.record), ++found;
    }
    return {cursor.position(), damaged_bytes, is_lost};
}

}  // namespace offperf
