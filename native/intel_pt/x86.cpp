#include "intel_pt/x86.hpp"

#include <algorithm>

namespace offperf::pt {
namespace {

// What follows each opcode, from the opcode maps in volume 2 of Intel's manual.
//   . nothing    m ModRM    b 1 byte    w 2 bytes    z 2 or 4 by operand size    B, Z ModRM and then b or z
//   v 2, 4 or 8    a an address    f a far pointer    e 3 bytes    t ModRM, and b or z for TEST    r ModRM, always a register
//   p it is a prefix    x no such opcode
constexpr char kOneByteMap[] =
    "mmmmbz..mmmmbz.x" "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
    "................" "................" "..mmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZBBmmmmmmmmmmmm" "..........f....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.mmBZe.w..b.." "mmmmbb..mmmmmmmm" "bbbbbbbbzzfb...." "p.pp..tt......mm";
constexpr char kTwoByteMap[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "rrrrxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";

bool is_gone_in_64_bits(u8 opcode) {
    if (opcode < 0x40) return kOneByteMap[opcode] == '.';
    return opcode == 0x60 || opcode == 0x61 || opcode == 0x82 || opcode == 0x9a || opcode == 0xce || opcode == 0xd4 ||
           opcode == 0xd6 || opcode == 0xea;
}

class Decoder {
public:
    Decoder(Bytes code, Width width) : available_(std::min(code.size, kLongestInstruction)), width_(width) {
        std::copy_n(code.data, available_, bytes_);
    }

    Instruction decode(u64 address) {
        char form = read_opcode();
        if (form == 'x' || form == 'p') return {};
        if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'r') read_operand(form == 'r');
        Branch branch = is_vector_ ? Branch::kNone : map_ == 0 ? one_byte_branch() : map_ == 1 ? two_byte_branch() : Branch::kNone;
        bool is_direct = branch >= Branch::kJump && branch <= Branch::kConditional;
        // Intel's processors ignore the operand size of a near branch in 64-bit code.
        size_t size = is_direct && form == 'z' && width_ == k64Bit ? 4 : immediate_size(form);
        if ((at_ += size) > available_) return {};
        u64 target = 0;
        if (is_direct) {
            u64 offset = Cursor({bytes_ + at_ - size, size}, false).read_sized(static_cast<unsigned>(size));
            u64 sign = u64{1} << (8 * size - 1);
            target = address + at_ + ((offset ^ sign) - sign);
            if (width_ != k64Bit) target &= 0xffffffff;
        }
        return {static_cast<u8>(at_), branch, target};
    }

private:
    u8 peek() const { return at_ < kLongestInstruction ? bytes_[at_] : 0; }
    u8 next() {
        u8 byte = peek();
        return ++at_, byte;
    }

    char read_opcode() {
        for (opcode_ = next();; opcode_ = next()) {
            bool is_rex = width_ == k64Bit && opcode_ >> 4 == 4;
            if (!is_rex && kOneByteMap[opcode_] != 'p') break;
            is_wide_ = is_rex && opcode_ & 8;
            other_operand_size_ |= opcode_ == 0x66;
            other_address_size_ |= opcode_ == 0x67;
            if (opcode_ == 0xf2 || opcode_ == 0xf3) repeat_ = opcode_;
        }
        if (opcode_ == 0xd5 && width_ == k64Bit) {  // REX2
            u8 bits = next();
            is_wide_ = bits & 8, map_ = bits >> 7, opcode_ = next(), has_rex2_ = true;
            return (map_ ? kTwoByteMap : kOneByteMap)[opcode_];
        }
        // In older code these are instructions too, but never with a register operand.
        if ((opcode_ == 0xc4 || opcode_ == 0xc5 || opcode_ == 0x62) && (width_ == k64Bit || peek() >= 0xc0))
            return read_vector_opcode();
        if (opcode_ != 0x0f) return width_ == k64Bit && is_gone_in_64_bits(opcode_) ? 'x' : kOneByteMap[opcode_];
        map_ = 1, opcode_ = next();
        if (opcode_ != 0x38 && opcode_ != 0x3a) return kTwoByteMap[opcode_];
        map_ = opcode_ == 0x38 ? 2 : 3, opcode_ = next();
        return map_ == 2 ? 'm' : 'B';
    }

    // After a VEX or EVEX prefix.
    char read_vector_opcode() {
        u8 prefix = opcode_, first = next(), second = prefix == 0xc5 ? 0 : next();
        at_ += prefix == 0x62;
        is_vector_ = true, map_ = prefix == 0xc5 ? 1 : first & (prefix == 0x62 ? 7 : 31), opcode_ = next();
        is_wide_ = second >> 7, other_operand_size_ = (second & 3) == 1;
        switch (map_) {
            case 1: return opcode_ == 0x77 ? '.' : kTwoByteMap[opcode_] == 'B' ? 'B' : 'm';
            case 2: case 5: case 6: return 'm';
            case 3: return 'B';
            case 4: {  // APX's forms of the ordinary instructions; 24 and 2c are the double shifts
                char form = kOneByteMap[opcode_];
                return opcode_ == 0x24 || opcode_ == 0x2c ? 'B' : form == 'B' || form == 'Z' || form == 't' ? form : 'm';
            }
            case 7: return other_operand_size_ = false, 'Z';
        }
        return 'x';
    }

    void read_operand(bool is_register) {
        modrm_ = next();
        unsigned mode = modrm_ >> 6, base = modrm_ & 7;
        if (mode == 3 || is_register) return;
        if (address_size() == 2) {
            at_ += mode == 0 && base == 6 ? 2 : mode;
            return;
        }
        if (base == 4) base = next() & 7;
        at_ += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    }

    unsigned opcode_extension() const { return modrm_ >> 3 & 7; }
    size_t operand_size() const { return !is_wide_ && (width_ == k16Bit) != other_operand_size_ ? 2 : 4; }
    size_t address_size() const {
        if (width_ == k64Bit) return other_address_size_ ? 4 : 8;
        return (width_ == k16Bit) != other_address_size_ ? 2 : 4;
    }

    size_t immediate_size(char form) const {
        switch (form) {
            case 'b': case 'B': return 1;
            case 'w': return 2;
            case 'e': return 3;
            case 'z': case 'Z': return operand_size();
            case 'v': return is_wide_ ? 8 : operand_size();
            case 'a': return address_size();
            case 'f': return operand_size() + 2;
            case 't': return opcode_extension() > 1 ? 0 : opcode_ & 1 ? operand_size() : 1;
        }
        return 0;
    }

    Branch one_byte_branch() const {
        if (opcode_ >> 4 == 7 || (opcode_ & 0xfc) == 0xe0) return Branch::kConditional;
        switch (opcode_) {
            case 0xe8: return Branch::kCall;
            case 0xe9: case 0xeb: return Branch::kJump;
            case 0xc2: case 0xc3: return Branch::kReturn;
            case 0xca: case 0xcb: return Branch::kFarReturn;
            case 0x9a: return Branch::kFarCall;
            case 0xea: return Branch::kIndirectJump;
            case 0xa1: return has_rex2_ ? Branch::kIndirectJump : Branch::kNone;  // JMPABS
            case 0xcc: case 0xcd: case 0xf1: return Branch::kInterrupt;
            case 0xcf: return Branch::kInterruptReturn;
            case 0xff:
                switch (opcode_extension()) {
                    case 2: return Branch::kIndirectCall;
                    case 3: return Branch::kFarCall;
                    case 4: case 5: return Branch::kIndirectJump;
                }
        }
        return Branch::kNone;
    }

    Branch two_byte_branch() const {
        if (opcode_ >> 4 == 8) return Branch::kConditional;
        switch (opcode_) {
            case 0x05: case 0x34: return Branch::kSyscall;
            case 0x07: case 0x35: return Branch::kSysret;
            case 0xae: return repeat_ == 0xf3 && opcode_extension() == 4 ? Branch::kPtwrite : Branch::kNone;
            case 0x01:
                if (modrm_ == 0xc2 || modrm_ == 0xc3) return Branch::kVmEntry;
                // ERETS, ERETU and UIRET
                if ((modrm_ == 0xca && repeat_) || (modrm_ == 0xec && repeat_ == 0xf3)) return Branch::kInterruptReturn;
        }
        return Branch::kNone;
    }

    u8 bytes_[kLongestInstruction] = {};
    size_t available_, at_ = 0;
    Width width_;
    u8 opcode_ = 0, map_ = 0, modrm_ = 0, repeat_ = 0;
    bool is_wide_ = false, other_operand_size_ = false, other_address_size_ = false, has_rex2_ = false, is_vector_ = false;
};

}  // namespace

Instruction decode_instruction(Bytes code, u64 address, Width width) { return Decoder(code, width).decode(address); }

}  // namespace offperf::pt
