#include "unwind/arm_rules.hpp"

#include <algorithm>
#include <unordered_set>

#include "unwind/arm_step.hpp"
#include "unwind/exidx.hpp"

namespace offperf {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMostInstructions = 4096, kLongestEpilogue = 32, kLongestPrologue = 64;

// No instruction reads further than a switch does into its table.
constexpr u64 kMostBytesRead = 6;

enum class AtCalls { kStop, kUseTable, kGoOn };

// Odd for Thumb code.
std::optional<u64> start_by_symbol(const BinaryCode& code, u64 elf_vaddr) {
    const Span<u64>& starts = code.function_starts;
    size_t after = std::upper_bound(starts.begin(), starts.end(), elf_vaddr | 1) - starts.begin();
    if (!after || elf_vaddr >= code.function_ends.at(after - 1)) return std::nullopt;
    return starts[after - 1];
}

class Search {
public:
    Search(const BinaryCode& code, const FileRange& segment, AtCalls at_calls)
        : code_(code), segment_(segment), at_calls_(at_calls) {}

    // Compilers put what never returns out of line, so a branch is taken only when going straight on has failed.
    std::optional<FrameRules> from(u64 place, const ArmFrame& frame, size_t budget) {
        paths_.push_back({place, frame});
        while (!found_) {
            if (paths_.empty()) paths_.swap(last_resorts_);
            if (paths_.empty()) break;
            Path path = std::move(paths_.back());
            paths_.pop_back();
            while (seen_.size() < budget && is_code(path.place) && seen_.insert(path.place).second && advance(path)) {}
        }
        return found_;
    }

    // What holds if a jump through a register, which ended some path, was a tail call.
    const std::optional<FrameRules>& if_tail_call() const { return if_tail_call_; }

private:
    struct Path {
        u64 place;
        ArmFrame frame;
        u32 governed = 0;
        // A conditional instruction that moves the stack pointer was skipped, so a return right after it must be too.
        bool skipped_stack_change = false;
    };

    bool is_code(u64 place) const {
        return segment_.holds(place) && place < code_.file.size && code_.file.size - place > kMostBytesRead;
    }

    // False when the path has ended.
    bool advance(Path& path) {
        ArmFrame after = path.frame;
        ArmStep step = step_arm(instructions_, path.place, after);
        bool is_conditional = step.is_conditional || path.governed;
        path.governed = path.governed ? path.governed - 1 : step.governs;
        path.place += step.size;
        if (step.flow == ArmStep::kCall) return pass_call(path) || (is_conditional && !found_);
        if (step.flow == ArmStep::kNext && !is_conditional) path.frame = std::move(after);
        else if (step.flow == ArmStep::kNext) path.skipped_stack_change |= !(after[kArmSp] == path.frame[kArmSp]);
        else if (!is_conditional || !path.skipped_stack_change) leave(step, after, path.place);
        path.skipped_stack_change &= is_conditional;
        return !found_ && (is_conditional || step.flow == ArmStep::kNext);
    }

    void leave(const ArmStep& step, ArmFrame& frame, u64 next) {
        if (step.flow == ArmStep::kBranch) paths_.push_back({step.target, frame});
        if (step.flow == ArmStep::kReturn) found_ = frame.returning_to(frame[kArmPc]);
        if (step.flow == ArmStep::kTailCall) found_ = frame.returning_to(frame[kArmLr]);
        if (step.flow == ArmStep::kComputed) jump_through_register(frame, next, step.size);
    }

    // What follows a computed goto is one of its targets, or a table of them. What follows the tail call of a function
    // without a frame is another function, which leads to the same answer.
    void jump_through_register(ArmFrame& frame, u64 next, u32 size) {
        std::optional<FrameRules> as_tail_call = frame.returning_to(frame[kArmLr]);
        if (as_tail_call && (as_tail_call->cfa.offset > 0 || follows_pop(next - size))) return void(found_ = as_tail_call);
        if (!if_tail_call_) if_tail_call_ = as_tail_call;
        if (at_calls_ == AtCalls::kStop) return;
        if (!constants_follow(next)) return last_resorts_.push_back({next, frame});
        u64 table = (next + 2) & ~u64{3};
        if (!is_code(table) || !(next & 1)) return;
        if (i32 distance = instructions_.peek<i32>(table); distance & 1) last_resorts_.push_back({table + distance, frame});
    }

    bool follows_pop(u64 place) const {
        for (u64 back = 2; back <= 12; back += 2) {
            u64 at = (place & ~u64{1}) - back;
            bool is_narrow_pop = back == 2 && place & 1 && code_.code_is(at + 1, "\xbc"sv);
            // Both instruction sets have these halfwords in their pops of several registers, and each has one of the others.
            for (std::string_view half : {"\xbd\xe8"sv, "\x5d\xf8"sv, "\x9d\xe4"sv})
                if (is_narrow_pop || code_.code_is(at, half)) return true;
        }
        return false;
    }

    bool pass_call(Path& path) {
        for (u32 scratch : {0u, 1u, 2u, 3u, kArmIp, kArmLr}) path.frame[scratch] = {};
        u64 in_call = (path.place & ~u64{1}) - 1 - segment_.file_offset + segment_.elf_vaddr;
        if (at_calls_ == AtCalls::kUseTable) found_ = exidx_rules(code_, in_call, path.frame);
        return at_calls_ == AtCalls::kGoOn && !constants_follow(path.place);
    }

    // After a call that never returns come the function's constants. Most are small numbers, as few instructions are.
    bool constants_follow(u64 place) const {
        u64 offset = (place + 2) & ~u64{3};
        if (!is_code(offset)) return true;
        bool is_thumb = place & 1;
        if (offset > place && !code_.code_is(place - 1, "\x00\xbf"sv)) return false;
        u32 word = instructions_.peek<u32>(offset);
        return word + 0x80000 < 0x100000 && !(is_thumb && (word & 0xffff) >= 0xe800);
    }

    const BinaryCode& code_;
    const FileRange& segment_;
    AtCalls at_calls_;
    // Instructions are little-endian even where data is not.
    Cursor instructions_{code_.file, false};
    std::vector<Path> paths_, last_resorts_;
    std::unordered_set<u64> seen_;
    std::optional<FrameRules> found_, if_tail_call_;
};

// The function's start, or else the nearest instruction before the place that pushes the link register.
std::optional<u64> start_of_prologue(const BinaryCode& code, const FileRange& segment, u64 place) {
    u64 to_vaddr = segment.elf_vaddr - segment.file_offset;
    if (std::optional<u64> start = start_by_symbol(code, (place & ~u64{1}) - 1 + to_vaddr)) return *start - to_vaddr;
    Cursor file(code.file, false);
    u64 step = place & 1 ? 2 : 4, first = (place & ~u64{1}) - step;
    for (u64 at = first; first - at < 2 * kMostInstructions && segment.holds(at) && at + 4 <= code.file.size; at -= step) {
        u32 word = file.peek<u32>(at);
        if (!(place & 1) && (word & 0xffffc000) == 0xe92d4000) return at;
        if (place & 1 && ((word & 0xff00) == 0xb500 || (word & 0xe000ffff) == 0x4000e92d)) return at | 1;
    }
    return std::nullopt;
}

// A function that never returns, such as an event loop, shows its frame only in its prologue.
std::optional<FrameRules> rules_from_prologue(const BinaryCode& code, const FileRange& segment, u64 place) {
    std::optional<u64> at = start_of_prologue(code, segment, place);
    ArmFrame frame;
    for (size_t count = 0; at && *at != place && count < kLongestPrologue; ++count) {
        if (*at >= code.file.size || code.file.size - *at <= kMostBytesRead) return std::nullopt;
        ArmFrame after = frame;
        ArmStep step = step_arm(Cursor(code.file, false), *at, after);
        if (step.flow == ArmStep::kCall || (step.flow != ArmStep::kNext && !step.is_conditional)) break;
        if (!step.is_conditional) frame = std::move(after);
        *at += step.size;
    }
    return frame.undoing_prologue();
}

// A thread's first function returns to the system call that ends the thread.
bool exits_thread(const BinaryCode& code, u64 place) {
    if (!(place & 1)) return code.code_is(place, "\x01\x70\xa0\xe3\x00\x00\x00\xef"sv);
    return code.code_is(place - 1, "\x4f\xf0\x01\x07\x00\xdf"sv) || code.code_is(place - 1, "\x01\x27\x00\xdf"sv);
}

}  // namespace

std::optional<bool> is_thumb_by_symbol(const BinaryCode& code, u64 elf_vaddr) {
    std::optional<u64> start = start_by_symbol(code, elf_vaddr);
    return start ? std::optional<bool>(*start & 1) : std::nullopt;
}

// Most Arm instructions begin with the four bits that mean "always", or are vector ones. Few pairs of Thumb
// halfwords look so.
bool looks_like_thumb(const BinaryCode& code, u64 file_offset) {
    constexpr u64 kReach = 48;
    if (file_offset & 2) return true;
    Cursor file(code.file, false);
    u64 words = 0, like_arm = 0, aligned = file_offset & ~u64{3};
    for (u64 at = aligned - std::min(aligned, kReach); at < aligned + kReach && at + 4 <= code.file.size; at += 4) {
        u32 word = file.peek<u32>(at), top = word >> 24;
        words += word != 0;
        like_arm += top >> 4 == 0xe || (top >= 0xf2 && top <= 0xf5);
    }
    return 2 * like_arm < words;
}

// It tests r4 and branches either way, and no call comes before it.
bool is_arm_fibre_root(const BinaryCode& code, u64 file_offset) {
    bool follows_call = code.code_is(file_offset - 1, "\xeb"sv) || code.code_is(file_offset - 3, "\xff\x2f\xe1"sv);
    return !follows_call && code.code_is(file_offset, "\x04\x00\xb0\xe1"sv) && code.code_is(file_offset + 7, "\x1a"sv) &&
           code.code_is(file_offset + 11, "\xea"sv);
}

std::optional<FrameRules> arm_rules(const BinaryCode& code, const FileRange& segment, u64 place, bool running) {
    u64 elf_vaddr = (place & ~u64{1}) - !running - segment.file_offset + segment.elf_vaddr;
    ArmFrame frame;
    if (!running) frame[kArmLr] = {};
    if (!running && exits_thread(code, place)) return FrameRules{{}, {Rule::kUndefined}, {}};
    Search nearby(code, segment, AtCalls::kUseTable);
    if (running)
        if (auto rules = nearby.from(place, frame, kMostInstructions)) return rules;
    if (auto rules = exidx_rules(code, elf_vaddr, frame)) return rules;
    std::optional<FrameRules> rules = Search(code, segment, AtCalls::kGoOn).from(place, frame, kMostInstructions);
    if (!rules) rules = nearby.if_tail_call();
    if (!rules) rules = rules_from_prologue(code, segment, place);
    if (rules) rules->is_inferred = true;
    return rules;
}

std::optional<FrameRules> arm_epilogue_rules(const BinaryCode& code, const FileRange& segment, u64 place) {
    return Search(code, segment, AtCalls::kStop).from(place, {}, kLongestEpilogue);
}

}  // namespace offperf
