// The one way the extension reads bytes that came from a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace offperf {

// Only a hint, so any address will do.
inline void prefetch_memory([[maybe_unused]] const void* address) {
#ifdef __GNUC__
    __builtin_prefetch(address);
#endif
}

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

// A read-only view of memory that someone else owns.
template <class T>
struct Span {
    const T* data = nullptr;
    size_t size = 0;

    const T& operator[](size_t index) const { return data[index]; }
    const T& at(size_t index) const {
        if (index >= size) throw std::out_of_range("an id lies outside its table");
        return data[index];
    }
    const T* begin() const { return data; }
    const T* end() const { return data + size; }
    bool empty() const { return size == 0; }
};
using Bytes = Span<u8>;

// Input that breaks its format. Python sees it as MalformedError.
struct Malformed : std::runtime_error {
    u64 offset;
    Malformed(const std::string& cause, u64 at) : std::runtime_error(cause), offset(at) {}
};

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
constexpr bool kHostIsBigEndian = true;
#else
constexpr bool kHostIsBigEndian = false;
#endif

template <class T>
T byte_swapped(T value) {
    u8 bytes[sizeof(T)];
    std::memcpy(bytes, &value, sizeof(T));
    for (size_t low = 0, high = sizeof(T) - 1; low < high; ++low, --high) std::swap(bytes[low], bytes[high]);
    std::memcpy(&value, bytes, sizeof(T));
    return value;
}

// Kept out of line, so that the checks which call it stay small enough to inline.
[[noreturn, gnu::noinline, gnu::cold]] inline void fail_at(const char* cause, u64 position) {
    throw Malformed(cause, position);
}

// Positions count from the start of the whole buffer, also in a window, so errors name file offsets.
class Cursor {
public:
    Cursor() = default;
    Cursor(Bytes bytes, bool big_endian) : data_(bytes.data), end_(bytes.size), swap_(big_endian != kHostIsBigEndian) {}

    u64 position() const { return position_; }
    u64 end() const { return end_; }
    u64 remaining() const { return end_ - position_; }
    bool at_end() const { return position_ == end_; }
    bool big_endian() const { return swap_ != kHostIsBigEndian; }

    void seek(u64 position) {
        if (position > end_) fail("an offset points past the end");
        position_ = position;
    }
    Cursor at(u64 position) const {
        Cursor moved = *this;
        moved.seek(position);
        return moved;
    }
    void skip(u64 size) {
        need(size);
        position_ += size;
    }
    void skip_items(u64 count, u64 item_size) {
        if (item_size && count > remaining() / item_size) fail("a count exceeds the data that follows");
        position_ += count * item_size;
    }
    // Consumes `size` bytes and returns a cursor that ends with them.
    Cursor window(u64 size) {
        Cursor part = *this;
        skip(size);
        part.end_ = position_;
        return part;
    }
    Bytes bytes(u64 size) {
        skip(size);
        return {data_ + position_ - size, static_cast<size_t>(size)};
    }

    template <class T>
    T read() {
        need(sizeof(T));
        T value;
        std::memcpy(&value, data_ + position_, sizeof(T));
        position_ += sizeof(T);
        return swap_ ? byte_swapped(value) : value;
    }
    // Reads at an absolute position and stays put. Hot loops use it to spare a copy of the cursor.
    template <class T>
    T peek(u64 position) const {
        if (position > end_ || sizeof(T) > end_ - position) fail_at("the data ends early", position);
        T value;
        std::memcpy(&value, data_ + position, sizeof(T));
        return swap_ ? byte_swapped(value) : value;
    }
    // A hint that the position will soon be read. It may lie past the end.
    void prefetch(u64 position) const {
        if (position < end_) prefetch_memory(data_ + position);
    }
    u64 read_sized(unsigned size) {
        if (size == 8) return read<u64>();
        if (size == 4) return read<u32>();
        if (size > 8) fail("an integer is wider than 64 bits");
        Bytes raw = bytes(size);
        u64 value = 0;
        for (unsigned i = 0; i < size; ++i) value = value << 8 | raw[big_endian() ? i : size - 1 - i];
        return value;
    }
    u64 uleb() {
        unsigned bits;
        return leb(bits);
    }
    i64 sleb() {
        unsigned bits;
        u64 value = leb(bits);
        if (bits < 64 && (value >> (bits - 1) & 1)) value |= ~u64{0} << bits;
        return static_cast<i64>(value);
    }
    std::string_view c_string() {
        need(1);
        const char* start = reinterpret_cast<const char*>(data_ + position_);
        const void* nul = std::memchr(start, 0, remaining());
        if (!nul) fail("a string has no end");
        size_t length = static_cast<const char*>(nul) - start;
        position_ += length + 1;
        return {start, length};
    }

    [[noreturn]] void fail(const char* cause) const { fail_at(cause, position_); }

private:
    void need(u64 size) const {
        if (size > end_ - position_) fail("the data ends early");
    }
    u64 leb(unsigned& bits) {
        u64 value = 0;
        for (bits = 0;;) {
            u8 byte = read<u8>();
            if (bits < 64) {
                value |= u64{byte & 0x7fu} << bits;
                bits += 7;
            }
            if (!(byte & 0x80)) return value;
        }
    }

    const u8* data_ = nullptr;
    u64 position_ = 0;
    u64 end_ = 0;
    bool swap_ = false;
};

}  // namespace offperf
