#include <nanobind/stl/vector.h>

#include "common/python.hpp"
#include "unwind/unwinder.hpp"

namespace offperf {
namespace {

template <class T>
T field(nb::handle object, const char* name) {
    return nb::cast<T>(object.attr(name));
}

UnwindAbi abi_of(nb::handle abi) {
    std::vector<SignalTrampoline> trampolines;
    for (nb::handle trampoline : abi.attr("trampolines")) {
        auto code = field<nb::bytes>(trampoline, "code");
        trampolines.push_back({{code.c_str(), code.size()}, field<i64>(trampoline, "pc_offset"),
                               field<std::vector<i64>>(trampoline, "register_offsets")});
    }
    return {field<u32>(abi, "word_size"),
            field<i32>(abi, "pc_bit"),
            field<std::vector<i32>>(abi, "mask_bits"),
            field<u32>(abi, "stack_pointer"),
            field<u32>(abi, "frame_pointer"),
            field<i32>(abi, "link_register"),
            field<i64>(abi, "frame_record_offset"),
            field<bool>(abi, "frame_record_floats"),
            field<bool>(abi, "marks_cut"),
            field<std::vector<u32>>(abi, "address_widths"),
            std::move(trampolines),
            field<bool>(abi, "has_thumb"),
            field<bool>(abi, "always_chains"),
            field<u32>(abi, "frame_address_bias"),
            field<u32>(abi, "chain_link_offset")};
}

FileRange range_of(nb::handle row) {
    return {field<u64>(row, "file_offset"), field<u64>(row, "size"), field<u64>(row, "elf_vaddr")};
}

std::vector<FileRange> ranges_of(nb::handle rows) {
    std::vector<FileRange> ranges;
    for (nb::handle row : rows) ranges.push_back(range_of(row));
    return ranges;
}

BinaryLoader loader_of(nb::handle tables) {
    auto code = [tables](i32 binary) {
        nb::gil_scoped_acquire held;
        nb::object found = tables.attr("code")(binary);
        nb::object eh_frame = found.attr("eh_frame");
        return BinaryCode{static_cast<StackEnd>(field<u8>(found, "without_rules")),
                          borrow_span<u8>(found.attr("file")),
                          ranges_of(found.attr("segments")),
                          ranges_of(found.attr("stubs")),
                          field<u64>(found, "entry_vaddr"),
                          eh_frame.is_none() ? nullptr : nb::cast<const CfiTable*>(eh_frame),
                          field<bool>(found, "is_go"),
                          field<bool>(found, "big_endian"),
                          range_of(found.attr("exidx")),
                          range_of(found.attr("sframe")),
                          borrow_span<u64>(found.attr("arm_functions").attr("starts")),
                          borrow_span<u64>(found.attr("arm_functions").attr("ends"))};
    };
    auto debug_frames = [tables](i32 binary) {
        nb::gil_scoped_acquire held;
        return nb::cast<std::vector<const CfiTable*>>(tables.attr("debug_frames")(binary));
    };
    auto may_follow_a_call = [tables](i32 binary, u64 elf_vaddr) {
        nb::gil_scoped_acquire held;
        return nb::cast<bool>(tables.attr("may_follow_a_call")(binary, elf_vaddr));
    };
    auto end_at_stack_switch = [tables](i32 binary, u64 elf_vaddr) -> std::optional<StackEnd> {
        nb::gil_scoped_acquire held;
        nb::object end = tables.attr("end_at_stack_switch")(binary, elf_vaddr);
        if (end.is_none()) return std::nullopt;
        return static_cast<StackEnd>(nb::cast<u8>(end));
    };
    return {code, debug_frames, may_follow_a_call, end_at_stack_switch};
}

void construct_unwinder(Unwinder* self, nb::handle tables, nb::handle native, nb::handle compat) {
    new (self) Unwinder(abi_of(native), abi_of(compat), loader_of(tables));
}

// The columns are those of all mappings so far.
void learn_mappings(Unwinder& unwinder, InArray<u64> starts, InArray<u64> file_offsets, InArray<i32> binaries) {
    for (size_t row = unwinder.mapping_count(); row < common_size(starts, file_offsets, binaries); ++row)
        unwinder.add_mapping({starts(row), file_offsets(row), binaries(row)});
}

nb::object unwind(Unwinder& unwinder, const Records& records, AddressSpaces& spaces, InArray<i32> epochs,
                  InArray<u64> offsets) {
    UnwoundStacks stacks =
        without_gil([&] { return unwinder.unwind(records, spaces, span_of(epochs), span_of(offsets)); });
    return nb::make_tuple(to_numpy(std::move(stacks.lengths)), to_numpy(std::move(stacks.addresses)),
                          to_numpy(std::move(stacks.ends)), to_numpy(std::move(stacks.wanted_sizes)));
}

nb::object leaf_callers(Unwinder& unwinder, const Records& records, AddressSpaces& spaces, InArray<i32> epochs,
                        InArray<u64> offsets) {
    return to_numpy(without_gil(
        [&] { return unwinder.leaf_callers(records, spaces, span_of(epochs), span_of(offsets)); }));
}

nb::object clean_chains(Unwinder& unwinder, const Records& records, AddressSpaces& spaces, InArray<i32> epochs,
                        InArray<u64> offsets) {
    CleanedChains chains =
        without_gil([&] { return unwinder.clean_chains(records, spaces, span_of(epochs), span_of(offsets)); });
    return nb::make_tuple(to_numpy(std::move(chains.rows)), to_numpy(std::move(chains.lengths)),
                          to_numpy(std::move(chains.addresses)), to_numpy(std::move(chains.kinds)));
}

void construct_table(CfiTable* self, nb::handle data, u64 elf_vaddr, bool is_eh_frame, bool big_endian, bool is_64) {
    CfiSection section{borrow_span<u8>(data), elf_vaddr, is_eh_frame, big_endian, is_64 ? 8u : 4u};
    without_gil([&] { new (self) CfiTable(section); });
}

void construct_table_of_pieces(CfiTable* self, nb::handle data, InArray<u64> offsets, InArray<u64> sizes,
                               InArray<u64> code_starts, InArray<u64> code_ends, bool big_endian, bool is_64) {
    CfiSection section{borrow_span<u8>(data), 0, true, big_endian, is_64 ? 8u : 4u};
    std::vector<CfiPiece> pieces;
    for (size_t row = 0; row < common_size(offsets, sizes, code_starts, code_ends); ++row)
        pieces.push_back({offsets(row), sizes(row), code_starts(row), code_ends(row)});
    without_gil([&] { new (self) CfiTable(section, pieces); });
}

nb::object function_ranges(const CfiTable& table) {
    Column<u64> starts, ends;
    for (const Fde& fde : table.entries()) starts.push_back(fde.start), ends.push_back(fde.end);
    return nb::make_tuple(to_numpy(std::move(starts)), to_numpy(std::move(ends)));
}

}  // namespace

void bind_unwind(nb::module_& module) {
    nb::class_<CfiTable>(module, "CfiTable")
        .def("__init__", construct_table, nb::keep_alive<1, 2>())
        .def("__init__", construct_table_of_pieces, nb::keep_alive<1, 2>())
        .def_prop_ro("damaged", &CfiTable::damaged)
        .def("function_ranges", function_ranges);
    nb::class_<Unwinder>(module, "Unwinder")
        .def("__init__", construct_unwinder, nb::keep_alive<1, 2>())
        .def("learn_mappings", learn_mappings)
        .def("unwind", unwind)
        .def("leaf_callers", leaf_callers)
        .def("clean_chains", clean_chains);
}

}  // namespace offperf
