#include "common/python.hpp"
#include "stacks/intern.hpp"
#include "stacks/walk.hpp"

namespace offperf {
namespace {

void require(bool condition) {
    if (!condition) throw std::invalid_argument("the columns differ in length");
}

template <class T>
nb::object copy_from(const Column<T>& column, size_t first) {
    Column<T> copy(column.size() - std::min(first, column.size()));
    std::copy_n(column.span().end() - copy.size(), copy.size(), copy.data());
    return to_numpy(std::move(copy));
}

void construct_spaces(AddressSpaces* self, InArray<i64> position, InArray<i32> action, InArray<i32> space,
                      InArray<u64> start, InArray<u64> end, InArray<i32> value) {
    std::vector<SpaceChange> changes(position.size());
    for (size_t row = 0; row < changes.size(); ++row)
        changes[row] = {span_of(position)[row],  span_of(start).at(row), span_of(end).at(row),
                        span_of(action).at(row), span_of(space).at(row), span_of(value).at(row)};
    new (self) AddressSpaces(std::move(changes));
}

nb::object locate(LocationTable& table, AddressSpaces& spaces, InArray<i64> positions, InArray<i32> pids,
                  InArray<u64> addresses, InArray<u8> modes, u8 kind) {
    size_t rows = positions.size();
    require(pids.size() == rows && addresses.size() == rows && modes.size() == rows);
    Column<i32> ids(rows);
    without_gil([&] {
        for (size_t row = 0; row < rows; ++row) {
            u64 address = addresses.data()[row];
            u8 mode = modes.data()[row];
            spaces.advance_to(positions.data()[row]);
            ids[row] = table.intern(spaces.find(mode, pids.data()[row], address), address, kind, mode);
        }
    });
    return to_numpy(std::move(ids));
}

nb::object locate_samples(LocationTable& table, AddressSpaces& spaces, InArray<u64> ips, InArray<u16> misc,
                          InArray<i32> threads, InArray<i32> pid_of_thread) {
    size_t rows = ips.size();
    require(misc.size() == rows && threads.size() == rows);
    Column<i32> ids(rows);
    without_gil([&] {
        Span<i32> pids = span_of(pid_of_thread);
        for (size_t row = 0; row < rows; ++row) {
            u64 ip = ips.data()[row];
            u8 mode = misc.data()[row] & 7;
            spaces.advance_to(row);
            ids[row] = table.intern(spaces.find(mode, pids.at(threads.data()[row]), ip), ip, kExactAddress, mode);
        }
    });
    return to_numpy(std::move(ids));
}

nb::object stack_tree(LocationTable& table, AddressSpaces& spaces, const Records& records, InArray<u64> samples,
                      InArray<u64> deferred, nb::list chain_objects) {
    std::vector<UserChains> chains;
    for (nb::handle object : chain_objects)
        chains.push_back({borrow_span<i64>(object.attr("samples")), borrow_span<i64>(object.attr("starts")),
                          borrow_span<u64>(object.attr("addresses")), borrow_span<u8>(object.attr("kinds")),
                          borrow_span<u8>(object.attr("ends")), nb::cast<bool>(object.attr("follow_leaf"))});
    StackTree tree =
        without_gil([&] { return intern_stacks(records, span_of(samples), span_of(deferred), chains, spaces, table); });
    return nb::make_tuple(to_numpy(std::move(tree.parent)), to_numpy(std::move(tree.location)),
                          to_numpy(std::move(tree.of_sample)), to_numpy(std::move(tree.end_of_sample)));
}

// Row r gets its key's value after every change made at or before r.
nb::object latest_values(InArray<i32> keys, InArray<i32> initial, InArray<i64> change_row, InArray<i32> change_key,
                         InArray<i32> change_value) {
    require(change_key.size() == change_row.size() && change_value.size() == change_row.size());
    Column<i32> values(keys.size());
    without_gil([&] {
        std::vector<i32> current(initial.data(), initial.data() + initial.size());
        for (size_t row = 0, change = 0; row < values.size(); ++row) {
            for (; change < change_row.size() && change_row.data()[change] <= static_cast<i64>(row); ++change)
                current.at(change_key.data()[change]) = change_value.data()[change];
            values[row] = current.at(keys.data()[row]);
        }
    });
    return to_numpy(std::move(values));
}

}  // namespace

void bind_stacks(nb::module_& module) {
    nb::class_<AddressSpaces>(module, "AddressSpaces").def("__init__", construct_spaces);
    nb::class_<LocationTable>(module, "LocationTable")
        .def(nb::init<>())
        .def("locate", locate)
        .def("locate_samples", locate_samples)
        .def("stack_tree", stack_tree)
        .def("rows_from", [](const LocationTable& table, size_t first) {
            return nb::make_tuple(copy_from(table.mapping, first), copy_from(table.runtime_addr, first),
                                  copy_from(table.kind, first), copy_from(table.cpu_mode, first));
        });
    module.def("latest_values", latest_values);
    module.def("nodes_above", [](InArray<i32> leaves, InArray<i32> parent) {
        return to_numpy(without_gil([&] { return nodes_above(span_of(leaves), span_of(parent)); }));
    });
    module.def("walk_stacks", [](InArray<i32> leaves, InArray<i32> parent, InArray<i32> location, InArray<u8> counter,
                                 u32 budget, InArray<i64> frame_starts) {
        StackRuns runs = without_gil([&] {
            return walk_stacks(span_of(leaves), span_of(parent), span_of(location), span_of(counter), budget,
                               span_of(frame_starts));
        });
        return nb::make_tuple(to_numpy(std::move(runs.starts)), to_numpy(std::move(runs.frames)));
    });
}

}  // namespace offperf
