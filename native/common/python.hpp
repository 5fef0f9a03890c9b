// Moves arrays between Python and the loops. Only bind.cpp files include it, so the loops build without Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <vector>

#include "common/column.hpp"

namespace offperf {

namespace nb = nanobind;

// Any contiguous one-dimensional buffer: a NumPy array or, for u8, also bytes, a memoryview or an mmap.
template <class T>
using InArray = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
Span<T> span_of(const InArray<T>& array) {
    return {array.data(), array.shape(0)};
}

// The caller must keep `object` alive, so a conversion that would make a temporary copy is an error.
template <class T>
Span<T> borrow_span(nb::handle object) {
    return span_of(nb::cast<InArray<T>>(object, false));
}

template <class T>
nb::object to_numpy(Column<T>&& column) {
    size_t size = column.size();
    T* data = column.release();
    nb::capsule owner(data, [](void* memory) noexcept { std::free(memory); });
    return nb::cast(nb::ndarray<nb::numpy, T, nb::ndim<1>>(data, {size}, owner));
}

template <class T>
nb::object to_numpy(const std::vector<T>& values) {
    Column<T> column(values.size());
    std::copy(values.begin(), values.end(), column.data());
    return to_numpy(std::move(column));
}

// Rows cross as their 64-bit words, which Python views as a structured array.
template <class Row>
nb::object rows_to_numpy(Column<Row>&& rows) {
    size_t words = rows.size() * sizeof(Row) / sizeof(u64);
    Row* data = rows.release();
    nb::capsule owner(data, [](void* memory) noexcept { std::free(memory); });
    return nb::cast(nb::ndarray<nb::numpy, u64, nb::ndim<1>>(data, {words}, owner));
}

template <class... Columns>
nb::object to_tuple(Columns&... columns) {
    return nb::make_tuple(to_numpy(std::move(columns))...);
}

// The rows from `first` on, of a column that stays on the native side.
template <class T>
nb::object copy_from(const Column<T>& column, size_t first) {
    Column<T> copy(column.size() - std::min(first, column.size()));
    std::copy_n(column.span().end() - copy.size(), copy.size(), copy.data());
    return to_numpy(std::move(copy));
}

template <class First, class... Others>
size_t common_size(const First& first, const Others&... others) {
    if (((others.size() != first.size()) || ...)) throw std::invalid_argument("the columns differ in length");
    return first.size();
}

// An array that a loop adds to in place.
template <class T>
using OutArray = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class Work>
auto without_gil(Work&& work) {
    nb::gil_scoped_release released;
    return work();
}

}  // namespace offperf
