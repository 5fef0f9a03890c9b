#include "columns/gather.hpp"
#include "columns/grouping.hpp"
#include "columns/packing.hpp"
#include "columns/pairing.hpp"
#include "columns/render.hpp"
#include "common/python.hpp"

namespace offperf {
namespace {

StringsView strings_of(nb::handle strings) {
    return {borrow_span<u8>(strings.attr("data")), borrow_span<i64>(strings.attr("starts"))};
}

nb::object to_python(Strings&& strings) {
    return nb::make_tuple(to_numpy(std::move(strings.data)), to_numpy(std::move(strings.starts)));
}

template <class T>
T field(nb::handle part, const char* name) {
    return nb::cast<T>(part.attr(name));
}

// The parts are the classes of offperf.model.strings, told apart by their fields.
Part part_of(nb::handle part) {
    if (nb::isinstance<nb::bytes>(part)) return borrow_span<u8>(part);
    if (nb::hasattr(part, "starts")) return TextPart{strings_of(part), {}, true, 0};
    if (nb::hasattr(part, "values"))
        return NumberPart{borrow_span<u64>(part.attr("values")), field<bool>(part, "hex"),
                          field<bool>(part, "upper_case"),       field<bool>(part, "signed"),
                          field<bool>(part, "zero_padded"),      field<int>(part, "width")};
    if (nb::hasattr(part, "counts")) return BlanksPart{borrow_span<i32>(part.attr("counts"))};
    StringsView table = strings_of(part.attr("table"));
    if (nb::hasattr(part, "leaves"))
        return WalkPart{table, borrow_span<i32>(part.attr("leaves")), borrow_span<i32>(part.attr("parent")),
                        borrow_span<i32>(part.attr("entry"))};
    bool by_row = part.attr("ids").is_none();
    return TextPart{table, by_row ? Span<i32>{} : borrow_span<i32>(part.attr("ids")), by_row, field<int>(part, "width")};
}

}  // namespace

void bind_columns(nb::module_& module) {
    nb::class_<RowGrouper>(module, "RowGrouper").def(nb::init<>()).def("add", [](RowGrouper& self, nb::list arrays, size_t rows) {
        std::vector<IntegerColumn> columns;
        for (nb::handle object : arrays) {
            auto array = nb::cast<nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig>>(object, false);
            if (array.shape(0) != rows || array.itemsize() > 8) throw std::invalid_argument("not a column of this table");
            columns.push_back({static_cast<const u8*>(array.data()), static_cast<unsigned>(array.itemsize())});
        }
        Groups groups = without_gil([&] { return self.add(columns, rows); });
        return to_tuple(groups.of_row, groups.first_row);
    });
    module.def(
        "add_by_group",
        [](OutArray<u64> sums, InArray<i32> group, InArray<u64> values) {
            common_size(group, values);
            without_gil([&] { add_by_group(sums.data(), sums.size(), span_of(group), values.data()); });
        },
        nb::arg().noconvert(), nb::arg(), nb::arg());
    module.def(
        "count_by_group",
        [](OutArray<u64> counts, InArray<i32> group) {
            without_gil([&] { add_by_group(counts.data(), counts.size(), span_of(group), nullptr); });
        },
        nb::arg().noconvert(), nb::arg());
    module.def("integers_at", [](InArray<u8> data, bool big_endian, InArray<u64> offsets, u64 shift, unsigned size) {
        Cursor cursor(span_of(data), big_endian);
        return to_numpy(without_gil([&] { return integers_at(cursor, span_of(offsets), shift, size); }));
    });
    module.def("pair_edges", [](InArray<i32> lane, size_t lane_count, InArray<u64> subject, InArray<u8> role, u8 second_start) {
        Pairs pairs = without_gil([&] {
            return pair_edges(span_of(lane), lane_count, span_of(subject), span_of(role), static_cast<SecondStart>(second_start));
        });
        return to_tuple(pairs.start_row, pairs.end_row, pairs.depth, pairs.seen, pairs.open_rows, pairs.opened_row,
                        pairs.opened_depth, pairs.opened_within);
    });
    nb::class_<RowPacker>(module, "RowPacker")
        .def(nb::init<>())
        .def("place", [](RowPacker& packer, InArray<i32> group, InArray<u64> start, InArray<u64> end) {
            return to_numpy(without_gil([&] { return packer.place(span_of(group), span_of(start), span_of(end)); }));
        });
    module.def("render", [](nb::list objects, size_t rows) {
        std::vector<Part> parts;
        for (nb::handle object : objects) parts.push_back(part_of(object));
        return to_python(without_gil([&] { return render(parts, rows); }));
    });
    module.def("cut_strings", [](InArray<u8> data, InArray<i64> starts, InArray<i64> sizes, bool stop_at_nul) {
        return to_python(without_gil([&] { return cut_strings(span_of(data), span_of(starts), span_of(sizes), stop_at_nul); }));
    });
    module.def("string_ids", [](nb::handle object) {
        StringsView strings = strings_of(object);
        return to_numpy(without_gil([&] { return string_ids(strings); }));
    });
    module.def("render_mixed", [](nb::list lists, InArray<i32> source_of_row, size_t first, size_t end, size_t expected_bytes) {
        std::vector<std::vector<Part>> sources(lists.size());
        for (size_t source = 0; source < sources.size(); ++source)
            for (nb::handle part : lists[source]) sources[source].push_back(part_of(part));
        return to_python(without_gil([&] { return render_mixed(sources, span_of(source_of_row), first, end, expected_bytes); }));
    });
    module.def("interleave", [](nb::list objects, InArray<i32> source_of_row) {
        std::vector<StringsView> sources;
        for (nb::handle object : objects) sources.push_back(strings_of(object));
        return to_python(without_gil([&] { return interleave(sources, span_of(source_of_row)); }));
    });
}

}  // namespace offperf
