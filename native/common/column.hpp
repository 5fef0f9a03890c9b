// A growing array of plain values whose memory NumPy can take over without a copy.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "common/cursor.hpp"

namespace offperf {

// Page faults dominate the cost of filling a large column; huge pages remove nearly all of them.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
    if (size < size_t{2} << 20) return;
    size_t into_page = reinterpret_cast<std::uintptr_t>(data) % 4096;
    madvise(static_cast<char*>(data) - into_page, size + into_page, MADV_HUGEPAGE);
#endif
}

// Unlike std::vector it grows by realloc, which moves large blocks without copying or doubling them.
template <class T>
class Column {
public:
    Column() = default;
    explicit Column(size_t size) { extend(size); }
    Column(size_t size, T value) { std::fill_n(extend(size), size, value); }
    Column(Column&& other) noexcept { *this = std::move(other); }
    Column& operator=(Column&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
        return *this;
    }
    ~Column() { std::free(data_); }

    size_t size() const { return size_; }
    T* data() { return data_; }
    T& operator[](size_t index) { return data_[index]; }
    const T& operator[](size_t index) const { return data_[index]; }
    Span<T> span() const { return {data_, size_}; }

    void push_back(T value) { *extend(1) = value; }
    // Appends `count` uninitialised values and returns the first.
    T* extend(size_t count) {
        if (count > capacity_ - size_) reserve(std::max(size_ + count, capacity_ * 2));
        size_ += count;
        return data_ + size_ - count;
    }
    void truncate(size_t size) { size_ = std::min(size, size_); }
    [[gnu::noinline]] void reserve(size_t capacity) {
        capacity = std::max<size_t>(capacity, 16);
        if (capacity <= capacity_) return;
        void* grown = capacity > SIZE_MAX / sizeof(T) ? nullptr : std::realloc(data_, capacity * sizeof(T));
        if (!grown) throw std::bad_alloc();
        prefer_huge_pages(grown, capacity * sizeof(T));
        data_ = static_cast<T*>(grown);
        capacity_ = capacity;
    }
    // Hands over memory that the caller must std::free.
    T* release() {
        reserve(1);
        size_ = capacity_ = 0;
        return std::exchange(data_, nullptr);
    }

private:
    T* data_ = nullptr;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

}  // namespace offperf
