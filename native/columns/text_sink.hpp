// Appends short pieces of text quickly.
#pragma once

#include "common/column.hpp"

namespace offperf {

// Keeps spare room past its end, so that a piece can be copied in whole chunks that overshoot it.
class TextSink {
public:
    static constexpr size_t kChunk = 32;

    size_t size() const { return next_ - data_.span().data; }

    void reserve(size_t extra) {
        if (extra + kChunk > static_cast<size_t>(limit_ - next_)) grow(extra);
    }
    // `readable` says how many bytes may be read from the text's start.
    void put(Bytes text, size_t readable) {
        reserve(text.size);
        u8* out = next_;
        next_ += text.size;
        if (readable < text.size + kChunk) return static_cast<void>(std::copy_n(text.data, text.size, out));
        size_t done = 0;
        do std::memcpy(out + done, text.data + done, kChunk);
        while ((done += kChunk) < text.size);
    }
    void fill(i64 count, u8 byte) {
        if (count <= 0) return;
        reserve(count);
        next_ = std::fill_n(next_, count, byte);
    }

    Column<u8> finish() {
        data_.truncate(size());
        return std::move(data_);
    }

private:
    [[gnu::noinline]] void grow(size_t extra) {
        size_t used = size();
        data_.extend(std::max(used + extra + kChunk, data_.size() * 2) - data_.size());
        next_ = data_.data() + used;
        limit_ = data_.data() + data_.size();
    }

    Column<u8> data_;
    u8* next_ = nullptr;
    u8* limit_ = nullptr;
};

}  // namespace offperf
