#include "unwind/arm_step.hpp"

#include <bitset>

namespace offperf {
namespace {

u32 bits(u32 word, unsigned lowest, unsigned count) { return word >> lowest & ((1u << count) - 1); }
u64 sign_extended(u32 value, unsigned width) { return value - (u64{bits(value, width - 1, 1)} << width); }
u32 rotated_right(u32 value, unsigned count) { return value >> count % 32 | value << (32 - count) % 32; }
u32 signed_by(bool adds, u32 amount) { return adds ? amount : 0 - amount; }

u32 thumb_constant(u32 encoded) {
    constexpr u32 kRepeats[] = {1, 0x00010001, 0x01000100, 0x01010101};
    if (encoded >> 10) return rotated_right(0x80 | (encoded & 0x7f), encoded >> 7);
    return (encoded & 0xff) * kRepeats[encoded >> 8];
}

struct Indexing {
    u32 base, offset;
    bool before = true, writes_back = false;
};

class Stepper {
public:
    Stepper(const Cursor& code, u64 place, ArmFrame& frame) : code_(code), place_(place), frame_(frame) {}

    ArmStep run() {
        if (!(place_ & 1)) arm(code_.peek<u32>(place_));
        else if (u32 first = code_.peek<u16>(place_ - 1); first < 0xe800) step_.size = 2, narrow_thumb(first);
        else wide_thumb(first << 16 | code_.peek<u16>(place_ + 1));
        return step_;
    }

private:
    void narrow_thumb(u32 half) {
        u32 high_register = bits(half, 8, 3), any_register = bits(half, 7, 1) << 3 | (half & 7), byte = half & 0xff;
        if (half >> 9 == 0x5a) transfer_many(false, byte | bits(half, 8, 1) << kArmLr, kArmSp, false, true, true);
        else if (half >> 9 == 0x5e) transfer_many(true, byte | bits(half, 8, 1) << kArmPc, kArmSp, true, false, true);
        else if (half >> 8 == 0xb0) add(kArmSp, kArmSp, signed_by(byte < 0x80, 4 * (half & 0x7f)));
        else if (half >> 11 == 0x15) add(high_register, kArmSp, 4 * byte);
        else if (half >> 12 == 0x3) add(high_register, high_register, signed_by(!bits(half, 11, 1), byte));
        else if (half >> 10 == 0x7) add(half & 7, bits(half, 3, 3), signed_by(!bits(half, 9, 1), bits(half, 6, 3)));
        else if (half >> 12 == 0x9) transfer(bits(half, 11, 1), {high_register}, {kArmSp, 4 * byte});
        else if (half >> 8 == 0x44) overwrite(any_register);
        else if (half >> 8 == 0x46) add(any_register, bits(half, 3, 4), 0);
        else if (half >> 7 == 0x8e) jump_through(bits(half, 3, 4));
        else if (half >> 7 == 0x8f) step_.flow = ArmStep::kCall;
        else if ((half & 0xf500) == 0xb100) branch(bits(half, 9, 1) << 6 | bits(half, 3, 5) << 1, true);
        else if (half >> 8 == 0xde || half >> 8 == 0xbe) step_.flow = ArmStep::kDeadEnd;
        else if (half >> 12 == 0xd && half >> 8 != 0xdf) branch(sign_extended(byte << 1, 9), true);
        else if (half >> 11 == 0x1c) branch(sign_extended(bits(half, 0, 11) << 1, 12), false);
        else if (half >> 8 == 0xbf) step_.governs = half & 1 ? 4 : half & 2 ? 3 : half & 4 ? 2 : half & 8 ? 1 : 0;
    }

    void wide_thumb(u32 word) {
        u32 base = bits(word, 16, 4), first = bits(word, 12, 4), result = bits(word, 8, 4), byte = word & 0xff;
        bool loads = bits(word, 20, 1), writes_back = bits(word, 21, 1), up = bits(word, 23, 1), before = bits(word, 24, 1);
        if ((word & 0xf8008000) == 0xf0008000) {
            wide_thumb_branch(word);
        } else if (word >> 27 == 0x1e) {
            wide_thumb_with_constant(word);
        } else if ((word & 0xfe400000) == 0xe8000000) {
            transfer_many(loads, word & 0xffff, base, up, before, writes_back);
        } else if ((word & 0xffffffe0) == 0xe8dff000) {
            // A switch's table follows, and any of its cases will do.
            branch(2 * u64{word & 0x10 ? code_.peek<u16>(place_ + 3) : u16{code_.peek<u8>(place_ + 3)}}, false);
        } else if ((word & 0xfe400000) == 0xe8400000 && (before || writes_back)) {
            transfer(loads, {first, result}, {base, signed_by(up, 4 * byte), before, writes_back});
        } else if ((word & 0xff600000) == 0xf8400000) {
            if (up || base == kArmPc) transfer(loads, {first}, {base, word & 0xfff});
            else if (word & 0x800) transfer(loads, {first}, {base, signed_by(word & 0x200, byte), !!(word & 0x400), !!(word & 0x100)});
            else if (loads) overwrite(first);
        } else if ((word & 0xffef70f0) == 0xea4f0000) {
            add(result, word & 15, 0);
        } else if (word >> 25 == 0x75) {
            if (result != kArmPc) overwrite(result);  // Otherwise it is a comparison.
        } else if (word >> 28 == 0xe) {
            push_or_pop_vectors(word);
        }
    }

    void wide_thumb_with_constant(u32 word) {
        u32 source = bits(word, 16, 4), result = bits(word, 8, 4), operation = bits(word, 21, 5);
        u32 constant = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | (word & 0xff);
        if (result == kArmPc) return;
        if (operation == 0x08 || operation == 0x0d) add(result, source, signed_by(operation == 0x08, thumb_constant(constant)));
        else if (operation == 0x10 || operation == 0x15) add(result, source, signed_by(operation == 0x10, constant));
        else overwrite(result);
    }

    void wide_thumb_branch(u32 word) {
        u32 sign = bits(word, 26, 1), j1 = bits(word, 13, 1), j2 = bits(word, 11, 1), low = bits(word, 0, 11) << 1;
        if (word & 0x4000) {
            step_.flow = ArmStep::kCall;
        } else if (word & 0x1000) {
            u32 top = sign << 2 | u32{j1 == sign} << 1 | u32{j2 == sign};
            branch(sign_extended(top << 22 | bits(word, 16, 10) << 12 | low, 25), false);
        } else if (bits(word, 23, 3) != 7) {
            branch(sign_extended(sign << 20 | j2 << 19 | j1 << 18 | bits(word, 16, 6) << 12 | low, 21), true);
        } else if (word >> 20 == 0xf7f) {
            step_.flow = ArmStep::kDeadEnd;
        }
    }

    void arm(u32 word) {
        u32 condition = word >> 28, group = bits(word, 25, 3), base = bits(word, 16, 4), first = bits(word, 12, 4);
        bool loads = bits(word, 20, 1), writes_back = bits(word, 21, 1), up = bits(word, 23, 1), before = bits(word, 24, 1);
        step_.is_conditional = condition < 14;
        if (group == 5) {
            if (before || condition == 15) step_.flow = ArmStep::kCall;
            else branch(sign_extended(bits(word, 0, 24) << 2, 26), false);
        } else if (condition == 15) {
            return;
        } else if ((word & 0x0fffffd0) == 0x012fff10) {
            if (word & 0x20) step_.flow = ArmStep::kCall;
            else jump_through(word & 15);
        } else if ((word & 0x0ff000f0) == 0x07f000f0) {
            step_.flow = ArmStep::kDeadEnd;
        } else if (group == 4) {
            transfer_many(loads, word & 0xffff, base, up, before, writes_back);
        } else if (group == 2 && !bits(word, 22, 1)) {
            transfer(loads, {first}, {base, signed_by(up, word & 0xfff), before, writes_back || !before});
        } else if (group == 3 && loads && !(word & 0x10)) {
            overwrite(first);
        } else if ((word & 0x0e5000d0) == 0x004000d0) {
            u32 offset = signed_by(up, bits(word, 8, 4) << 4 | (word & 15));
            transfer(!(word & 0x20), {first, first + 1}, {base, offset, before, writes_back || !before});
        } else if (group == 1 || (group == 0 && (word & 0x90) != 0x90)) {
            arm_arithmetic(word);
        } else {
            push_or_pop_vectors(word);
        }
    }

    void arm_arithmetic(u32 word) {
        constexpr u32 kSubtract = 2, kAdd = 4;
        u32 operation = bits(word, 21, 4), result = bits(word, 12, 4);
        if (bits(word, 25, 1) && (operation == kAdd || operation == kSubtract))
            add(result, bits(word, 16, 4), signed_by(operation == kAdd, rotated_right(word & 0xff, 2 * bits(word, 8, 4))));
        else if ((word & 0x0fef0ff0) == 0x01a00000) add(result, word & 15, 0);
        else if ((word & 0x0ffff010) == 0x008ff000) branch(0, false);  // Into the code that follows, wherever.
        else if (operation >> 2 != 2) overwrite(result);  // Those others only compare.
    }

    void push_or_pop_vectors(u32 word) {
        if ((word & 0x0e2f0e00) == 0x0c2d0a00) add(kArmSp, kArmSp, signed_by(bits(word, 23, 1), 4 * (word & 0xff)));
    }

    void add(u32 result, u32 source, u32 amount) {
        if (result == kArmPc) return amount ? overwrite(result) : jump_through(source);
        frame_[result] = source == kArmPc ? ArmValue{} : amount ? frame_[source].plus(amount) : frame_[source];
    }

    void overwrite(u32 result) {
        if (result == kArmPc) step_.flow = ArmStep::kDeadEnd;
        else frame_[result] = {};
    }

    void branch(u64 distance, bool is_conditional) {
        step_.flow = ArmStep::kBranch;
        step_.is_conditional |= is_conditional;
        step_.target = place_ + (place_ & 1 ? 4 : 8) + distance;
    }

    void jump_through(u32 source) {
        if (source == kArmPc) {
            branch(0, false);
            step_.target &= ~u64{3};
            return;
        }
        frame_[kArmPc] = frame_[source];
        step_.flow = source == kArmLr ? ArmStep::kReturn : source == kArmIp ? ArmStep::kTailCall : ArmStep::kComputed;
    }

    void transfer(bool loads, std::initializer_list<u32> registers, Indexing indexing) {
        ArmValue base = frame_[indexing.base], address = base.plus(indexing.before ? indexing.offset : 0);
        for (u32 number : registers) move_word(loads, number, indexing.base, address), address = address.plus(4);
        if (indexing.writes_back) frame_[indexing.base] = base.plus(indexing.offset);
    }

    void transfer_many(bool loads, u32 list, u32 base_register, bool up, bool before, bool writes_back) {
        u32 size = 4 * static_cast<u32>(std::bitset<16>(list).count());
        ArmValue base = frame_[base_register], address = base.plus((up ? 0 : 0 - size) + (up == before ? 4 : 0));
        for (u32 number = 0; number < 16; ++number)
            if (list >> number & 1) move_word(loads, number, base_register, address), address = address.plus(4);
        if (writes_back) frame_[base_register] = base.plus(signed_by(up, size));
    }

    void move_word(bool loads, u32 number, u32 base_register, ArmValue address) {
        // The oldest convention returns with one load from below the frame pointer.
        bool on_stack = base_register == kArmSp || (base_register == 11 && loads && number != kArmIp && number > 10);
        if (!loads) {
            if (on_stack) frame_.store(address, frame_[number]);
            return;
        }
        frame_[number] = on_stack ? frame_.load(address) : ArmValue{};
        if (number != kArmPc) return;
        bool is_stub = base_register == kArmIp || base_register == kArmPc;
        step_.flow = on_stack ? ArmStep::kReturn : is_stub ? ArmStep::kTailCall : ArmStep::kComputed;
    }

    const Cursor& code_;
    u64 place_;
    ArmFrame& frame_;
    ArmStep step_;
};

}  // namespace

ArmStep step_arm(const Cursor& code, u64 place, ArmFrame& frame) { return Stepper(code, place, frame).run(); }

}  // namespace offperf
