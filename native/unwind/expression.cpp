#include "unwind/expression.hpp"

#include <algorithm>

namespace offperf {
namespace {

constexpr unsigned kMaxSteps = 1000;
constexpr size_t kMaxDepth = 64;

enum Op : u8 {
    kDeref = 0x06, kConst1u = 0x08, kConst1s, kConst2u, kConst2s, kConst4u, kConst4s, kConst8u, kConst8s, kConstu,
    kConsts, kDup, kDrop, kOver, kPick, kSwap, kRot, kAbs = 0x19, kAnd, kDiv, kMinus, kMod, kMul, kNeg, kNot, kOr,
    kPlus, kPlusUconst, kShl, kShr, kShra, kXor, kBra, kEq, kGe, kGt, kLe, kLt, kNe, kSkip, kLit0, kLit31 = 0x4f,
    kBreg0 = 0x70, kBreg31 = 0x8f, kBregx = 0x92, kDerefSize = 0x94, kNop = 0x96,
};

class Machine {
public:
    Machine(Cursor code, const Registers& registers, StackDump& dump, unsigned word_size)
        : code_(code), start_(code.position()), registers_(registers), dump_(dump), word_size_(word_size) {}

    std::optional<u64> run(std::optional<u64> pushed) {
        if (pushed) push(*pushed);
        for (unsigned steps = 0; !code_.at_end(); ++steps) {
            if (steps == kMaxSteps) code_.fail("an expression does not end");
            if (!step(code_.read<u8>())) return std::nullopt;
        }
        return pop();
    }

private:
    bool push(u64 value) {
        if (depth_ == kMaxDepth) code_.fail("an expression overflows its stack");
        stack_[depth_++] = word_size_ == 4 ? static_cast<u32>(value) : value;
        return true;
    }
    u64& below_top(size_t distance) {
        if (distance >= depth_) code_.fail("an expression lacks an operand");
        return stack_[depth_ - 1 - distance];
    }
    u64 pop() {
        u64 value = below_top(0);
        --depth_;
        return value;
    }
    i64 as_signed(u64 value) const { return word_size_ == 4 ? static_cast<i32>(value) : static_cast<i64>(value); }

    bool push_register(u64 number) {
        u64 offset = code_.sleb();
        std::optional<u64> value = registers_.get(number);
        return value && push(*value + offset);
    }
    bool dereference(unsigned width) { return dump_.read(below_top(0), width, below_top(0)); }
    bool jump_if(bool taken) {
        u64 distance = code_.read<i16>();
        if (taken) code_.seek(code_.position() + distance);
        if (code_.position() < start_) code_.fail("a jump leaves its expression");
        return true;
    }

    // False when the operation needs a value that the sample lacks.
    bool step(u8 op) {
        if (op >= kLit0 && op <= kLit31) return push(op - kLit0);
        if (op >= kBreg0 && op <= kBreg31) return push_register(op - kBreg0);
        switch (op) {
        case kBregx: return push_register(code_.uleb());
        case kDeref: return dereference(word_size_);
        case kDerefSize: return dereference(code_.read<u8>());
        case kConst1u: return push(code_.read<u8>());
        case kConst1s: return push(code_.read<i8>());
        case kConst2u: return push(code_.read<u16>());
        case kConst2s: return push(code_.read<i16>());
        case kConst4u: return push(code_.read<u32>());
        case kConst4s: return push(code_.read<i32>());
        case kConst8u:
        case kConst8s: return push(code_.read<u64>());
        case kConstu: return push(code_.uleb());
        case kConsts: return push(code_.sleb());
        case kDup: return push(below_top(0));
        case kOver: return push(below_top(1));
        case kPick: return push(below_top(code_.read<u8>()));
        case kDrop: pop(); return true;
        case kSwap: std::swap(below_top(0), below_top(1)); return true;
        case kRot:
            std::swap(below_top(0), below_top(1));
            std::swap(below_top(1), below_top(2));
            return true;
        case kAbs: return as_signed(below_top(0)) >= 0 || push(0 - pop());
        case kNeg: return push(0 - pop());
        case kNot: return push(~pop());
        case kPlusUconst: return push(pop() + code_.uleb());
        case kSkip: return jump_if(true);
        case kBra: return jump_if(pop() != 0);
        case kNop: return true;
        }
        u64 right = pop();
        u64 left = pop();
        return push(combine(op, left, right));
    }

    u64 combine(u8 op, u64 left, u64 right) const {
        if ((op == kDiv || op == kMod) && right == 0) code_.fail("an expression divides by zero");
        switch (op) {
        case kAnd: return left & right;
        case kOr: return left | right;
        case kXor: return left ^ right;
        case kPlus: return left + right;
        case kMinus: return left - right;
        case kMul: return left * right;
        case kDiv: return as_signed(right) == -1 ? 0 - left : static_cast<u64>(as_signed(left) / as_signed(right));
        case kMod: return left % right;
        case kShl: return right < 64 ? left << right : 0;
        case kShr: return right < 64 ? left >> right : 0;
        case kShra: return as_signed(left) >> std::min<u64>(right, 63);
        case kEq: return left == right;
        case kNe: return left != right;
        case kGe: return as_signed(left) >= as_signed(right);
        case kGt: return as_signed(left) > as_signed(right);
        case kLe: return as_signed(left) <= as_signed(right);
        case kLt: return as_signed(left) < as_signed(right);
        }
        code_.fail("an expression has an unknown operation");
    }

    Cursor code_;
    u64 start_;
    const Registers& registers_;
    StackDump& dump_;
    unsigned word_size_;
    u64 stack_[kMaxDepth];
    size_t depth_ = 0;
};

}  // namespace

std::optional<u64> evaluate_frame_expression(Cursor code, std::optional<u64> pushed, const Registers& registers,
                                             StackDump& dump, unsigned word_size) {
    return Machine(code, registers, dump, word_size).run(pushed);
}

}  // namespace offperf
