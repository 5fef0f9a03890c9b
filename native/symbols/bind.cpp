#ifndef _WIN32
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "common/python.hpp"
#include "demangle/demangle.hpp"
#include "symbols/elf_symbols.hpp"
#include "symbols/ranges.hpp"
#include "symbols/symbol_lists.hpp"

namespace offperf {
namespace {

ElfSymbolSource symbol_source(nb::handle fields) {
    ElfSymbolSource source{borrow_span<u8>(fields[0]), borrow_span<u8>(fields[1]), borrow_span<u8>(fields[2]), {},
                           nb::cast<i64>(fields[4]),   nb::cast<bool>(fields[5]),  nb::cast<bool>(fields[6]),
                           nb::cast<u16>(fields[7])};
    for (nb::handle rule : nb::cast<nb::list>(fields[3]))
        source.sections.push_back({nb::cast<u64>(rule[0]), nb::cast<u64>(rule[1]), nb::cast<u64>(rule[2])});
    return source;
}

#ifndef _WIN32
// Before Python 3.13, its mmap keeps a descriptor open for each mapping, and a process may have as few as 256.
nb::object map_descriptor(int descriptor, size_t size) {
    using Mapping = std::pair<void*, size_t>;
    void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        PyErr_SetFromErrno(PyExc_OSError);
        throw nb::python_error();
    }
    nb::capsule owner(new Mapping(data, size), [](void* held) noexcept {
        auto* mapping = static_cast<Mapping*>(held);
        munmap(mapping->first, mapping->second);
        delete mapping;
    });
    return nb::cast(nb::ndarray<nb::numpy, const u8, nb::ndim<1>>(data, {size}, owner));
}

// /proc/kallsyms comes in some 1,500 pieces, and Python's own loop would wait for the GIL after each.
nb::object read_descriptor(int descriptor, size_t limit) {
    constexpr size_t kPiece = 1 << 16;
    Column<u8> data;
    const auto read_on = [&] {
        while (data.size() <= limit) {
            const size_t size = data.size();
            const ssize_t count = read(descriptor, data.extend(kPiece), kPiece);
            data.truncate(size + static_cast<size_t>(std::max<ssize_t>(count, 0)));
            if (count <= 0) return count ? errno : 0;
        }
        return 0;
    };
    while (const int error = without_gil(read_on)) {
        if (error == EINTR && PyErr_CheckSignals() == 0) continue;
        errno = error;
        if (error != EINTR) PyErr_SetFromErrno(PyExc_OSError);
        throw nb::python_error();
    }
    return to_numpy(std::move(data));
}
#endif

}  // namespace

void bind_symbols(nb::module_& module) {
    module.def("demangle_cxx", [](nb::bytes name) {
        std::string text = demangle_cxx({name.c_str(), name.size()});
        return nb::bytes(text.data(), text.size());
    });
    module.def("parse_kallsyms", [](InArray<u8> text) {
        SymbolList list = without_gil([&] { return parse_kallsyms(span_of(text)); });
        return nb::make_tuple(to_numpy(std::move(list.address)), to_numpy(std::move(list.type)),
                              to_numpy(std::move(list.name)), to_numpy(std::move(list.module)),
                              to_numpy(std::move(list.module_name)), to_numpy(std::move(list.names)),
                              list.skipped_lines);
    });
    module.def("parse_jit_map", [](InArray<u8> text) {
        SymbolList list = without_gil([&] { return parse_jit_map(span_of(text)); });
        return nb::make_tuple(to_numpy(std::move(list.address)), to_numpy(std::move(list.size)),
                              to_numpy(std::move(list.name)), to_numpy(std::move(list.names)),
                              list.skipped_lines);
    });
    module.def("read_elf_symbols", [](nb::list tables, InArray<u8> descriptors, u64 descriptors_address) {
        std::vector<ElfSymbolSource> sources;
        for (nb::handle fields : tables) sources.push_back(symbol_source(fields));
        ElfSymbols found =
            without_gil([&] { return read_elf_symbols(sources, {span_of(descriptors), descriptors_address}); });
        return nb::make_tuple(to_numpy(std::move(found.start)), to_numpy(std::move(found.end)),
                              to_numpy(std::move(found.is_data)), to_numpy(std::move(found.first_name)),
                              to_numpy(std::move(found.contenders)), to_numpy(std::move(found.name_id)),
                              to_numpy(std::move(found.type)), to_numpy(std::move(found.name_end)),
                              to_numpy(std::move(found.unsettled)));
    });
#ifndef _WIN32
    module.def("map_descriptor", map_descriptor);
    module.def("read_descriptor", read_descriptor);
#endif
    module.def("flatten_ranges", [](InArray<u64> start, InArray<u64> end) {
        Pieces pieces = without_gil([&] { return flatten_ranges(span_of(start), span_of(end)); });
        return nb::make_tuple(to_numpy(std::move(pieces.start)), to_numpy(std::move(pieces.owner)));
    });
}

}  // namespace offperf
