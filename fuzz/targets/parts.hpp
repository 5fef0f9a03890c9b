// An input is several buffers with a marker between them, so that a mutation of one does not shift the others.
#pragma once

#include <deque>
#include <vector>

#include "common/cursor.hpp"

namespace offperf {

class Parts {
public:
    Parts(const u8* data, size_t size) : rest_(reinterpret_cast<const char*>(data), size) {}

    // Each part is an allocation of its own, so that ASan sees a read past its end.
    Bytes next() {
        std::string_view part = rest_.substr(0, rest_.find(kMarker));
        rest_.remove_prefix(std::min(rest_.size(), part.size() + kMarker.size()));
        const std::vector<u8>& copy = copies_.emplace_back(part.begin(), part.end());
        return {copy.data(), copy.size()};
    }
    // Little-endian words, padded with zeros to at least `count`.
    std::vector<u64> next_words(size_t count) {
        std::vector<u64> words;
        for (Cursor cursor(next(), false); cursor.remaining() >= sizeof(u64);) words.push_back(cursor.read<u64>());
        words.resize(std::max(words.size(), count));
        return words;
    }

private:
    static constexpr std::string_view kMarker = "|PART|";
    std::string_view rest_;
    std::deque<std::vector<u8>> copies_;
};

}  // namespace offperf
