// Keeps a pass over a mapped file from leaving all of the file in resident memory.
#pragma once

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

#include "common/cursor.hpp"

namespace offperf {

class PageRelease {
public:
    PageRelease() = default;
    // Only for a read-only mapping of a file, whose pages come back when they are next read.
    explicit PageRelease(Bytes mapped_file) : file_(mapped_file) {}

    void note_read(u64 size) {
        if ((read_ += size) < kBytesBetweenReleases) return;
        read_ = 0;
#ifdef MADV_DONTNEED
        size_t to_page = -reinterpret_cast<std::uintptr_t>(file_.data) % kLargestPage;
        if (file_.size > to_page)
            madvise(const_cast<u8*>(file_.data) + to_page, (file_.size - to_page) & ~(kLargestPage - 1), MADV_DONTNEED);
#endif
    }

private:
    static constexpr u64 kBytesBetweenReleases = 16 << 20;
    static constexpr size_t kLargestPage = 64 << 10;

    Bytes file_;
    u64 read_ = 0;
};

}  // namespace offperf
