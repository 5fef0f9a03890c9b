#include "common/python.hpp"
#include "stacks/intern.hpp"
#include "stacks/threads.hpp"

namespace offperf {
namespace {

void apply_changes(AddressSpaces& spaces, InArray<i32> epoch, InArray<i32> action, InArray<i32> space, InArray<u64> start,
                   InArray<u64> end, InArray<i32> value) {
    std::vector<SpaceChange> changes(common_size(epoch, action, space, start, end, value));
    for (size_t row = 0; row < changes.size(); ++row)
        changes[row] = {start(row), end(row), epoch(row), action(row), space(row), value(row)};
    without_gil([&] { spaces.apply(changes); });
}

// `misc` is that of a record, whose lowest bits are the CPU's mode.
nb::object locate(LocationTable& table, AddressSpaces& spaces, InArray<i32> epochs, InArray<i32> pids,
                  InArray<u64> addresses, InArray<u16> misc, u8 kind) {
    Column<i32> ids(common_size(epochs, pids, addresses, misc));
    without_gil([&, epoch = epochs.data(), pid = pids.data(), address = addresses.data(), mode = misc.data()] {
        auto look_up = [&, found = ids.data()](size_t row) {
            spaces.advance_to(epoch[row]);
            found[row] = table.locate(spaces, pid[row], address[row], kind, mode[row] & 7);
        };
        // Tracepoints hit a few addresses of the kernel over and over. With other samples this is soon given up.
        constexpr size_t kMostMisses = 64;
        size_t latest_row[256] = {}, row = 0, size = ids.size();
        for (size_t misses = 0; row < size && misses < kMostMisses; ++row) {
            size_t& at = latest_row[address[row] * 0x9e3779b97f4a7c15 >> 56];
            if (row && (mode[row] & 7) == kModeKernel && mode[at] == mode[row] && address[at] == address[row] && epoch[at] == epoch[row])
                ids[row] = ids[at];
            else look_up(at = row), ++misses;
        }
        constexpr size_t kKeysAtOnce = 64;
        LocationTable::Key keys[kKeysAtOnce];
        while (size_t count = std::min(kKeysAtOnce, size - row)) {
            for (size_t key = 0, at = row; key < count; ++key, ++at) {
                spaces.advance_to(epoch[at]);
                keys[key] = table.key_of(spaces, pid[at], address[at], kind, mode[at] & 7);
            }
            for (size_t key = 0; key < count; ++key) ids[row++] = table.intern(keys[key]);
        }
    });
    return to_numpy(std::move(ids));
}

nb::object add_stacks(LocationTable& table, TreeBuilder& tree, AddressSpaces& spaces, const Records& records,
                      InArray<u64> offsets, InArray<i32> epochs, const DeferredChains& deferred, nb::list chain_objects) {
    std::vector<UserChains> chains;
    for (nb::handle object : chain_objects)
        chains.push_back({borrow_span<i64>(object.attr("samples")), borrow_span<i64>(object.attr("starts")),
                          borrow_span<u64>(object.attr("addresses")), borrow_span<u8>(object.attr("kinds")),
                          borrow_span<u8>(object.attr("ends")), nb::cast<bool>(object.attr("follow_leaf"))});
    SampleStacks stacks = without_gil(
        [&] { return intern_stacks(records, span_of(offsets), span_of(epochs), deferred, chains, spaces, table, tree); });
    return to_tuple(stacks.node, stacks.end);
}

nb::object intern_threads(ThreadTable& table, InArray<i32> pids, InArray<i32> tids, InArray<i32> epochs) {
    Column<i32> ids(common_size(pids, tids, epochs));
    without_gil([&, pid = pids.data(), tid = tids.data(), epoch = epochs.data()] {
        for (size_t row = 0; row < ids.size(); ++row) ids[row] = table.intern(pid[row], tid[row], epoch[row]);
    });
    return to_numpy(std::move(ids));
}

}  // namespace

void bind_stacks(nb::module_& module) {
    nb::class_<AddressSpaces>(module, "AddressSpaces")
        .def(nb::init<>())
        .def("apply", apply_changes)
        .def("another", &AddressSpaces::another);
    nb::class_<DeferredChains>(module, "DeferredChains")
        .def(
            "__init__",
            [](DeferredChains* self, const Records& records, InArray<u64> offsets) {
                new (self) DeferredChains(records, span_of(offsets));
            },
            nb::keep_alive<1, 2>());
    nb::class_<LocationTable>(module, "LocationTable")
        .def(nb::init<>())
        .def("locate", locate)
        .def("add_stacks", add_stacks)
        .def("rows_from", [](const LocationTable& table, size_t first) {
            return nb::make_tuple(copy_from(table.mapping, first), copy_from(table.runtime_addr, first),
                                  copy_from(table.kind, first), copy_from(table.cpu_mode, first), copy_from(table.epoch, first));
        });
    nb::class_<ThreadTable>(module, "ThreadTable")
        .def(nb::init<>())
        .def("rename", &ThreadTable::rename)
        .def("intern", intern_threads)
        .def("rows_from", [](const ThreadTable& table, size_t first) {
            return nb::make_tuple(copy_from(table.pid, first), copy_from(table.tid, first), copy_from(table.comm, first));
        });
}

}  // namespace offperf
