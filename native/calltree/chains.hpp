// What a report is made from: weighted items, each with a row of its own and a chain of frames.
#pragma once

#include "common/column.hpp"

namespace offperf {

// One item's frames, in the order in which the report walks them.
struct Chain {
    i64 first = 0;
    i32 step = 1;
    i32 length = 0;

    i64 position(i32 index) const { return first + i64{step} * index; }
};

// A row is a context (what a sample says, such as its command) and a key (what an address says, such as its symbol).
struct Items {
    Span<i64> starts;        // Stack s holds frames[starts[s]:starts[s + 1]], innermost first.
    Span<i32> frames;
    Span<i32> key_of_frame;  // -1: the frame has no row. Empty when callers get no credit.
    Span<i32> stack;         // Per item, as are all below. -1: no stack.
    Span<i32> context;
    Span<i32> own_key;       // -1: the item has no row of its own.
    Span<u64> period;
    Span<u64> count;

    size_t size() const { return stack.size; }

    Chain chain(size_t item, bool outermost_first) const {
        if (stack[item] < 0) return {};
        i64 begin = starts.at(stack[item]), end = starts.at(size_t(stack[item]) + 1);
        if (begin < 0 || end < begin || size_t(end) > frames.size || end - begin > INT32_MAX)
            throw std::out_of_range("a stack lies outside its frames");
        i32 length = static_cast<i32>(end - begin);
        return outermost_first ? Chain{end - 1, -1, length} : Chain{begin, 1, length};
    }
    i32 key_at(const Chain& chain, i32 index) const { return key_of_frame.at(frames[chain.position(index)]); }
};

}  // namespace offperf
