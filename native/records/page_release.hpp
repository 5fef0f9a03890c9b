// Keeps a pass over a mapped file from leaving all of the file in resident memory.
#pragma once

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

#include "common/cursor.hpp"

namespace offperf {

// Only for a read-only mapping of a file, whose pages come back when they are next read.
inline void release_pages([[maybe_unused]] Bytes mapped) {
#ifdef MADV_DONTNEED
    constexpr size_t kLargestPage = 64 << 10;
    size_t to_page = -reinterpret_cast<std::uintptr_t>(mapped.data) % kLargestPage;
    if (mapped.size > to_page)
        madvise(const_cast<u8*>(mapped.data) + to_page, (mapped.size - to_page) & ~(kLargestPage - 1), MADV_DONTNEED);
#endif
}

}  // namespace offperf
