#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "common/python.hpp"
#include "records/page_release.hpp"
#include "records/scan.hpp"

namespace offperf {
namespace {

EventLayout layout_of(nb::handle attr) {
    auto word = [&](const char* name) { return nb::cast<u64>(attr.attr(name)); };
    auto flag = [&](const char* name) { return nb::cast<bool>(attr.attr(name)); };
    return {word("sample_type"),      word("read_format"),   word("branch_sample_type"), word("sample_regs_user"),
            word("sample_regs_intr"), word("sample_period"), flag("sample_id_all"),      flag("inherit")};
}

// Any memory but a file's read-only mapping would lose its contents when its pages are released.
bool is_mapped_file(nb::handle data) {
    nb::object owner = nb::borrow(data);
    while (nb::hasattr(owner, "base")) owner = owner.attr("base");
    return PyMemoryView_Check(owner.ptr()) && nb::cast<bool>(owner.attr("readonly")) &&
           nb::isinstance(owner.attr("obj"), nb::module_::import_("mmap").attr("mmap"));
}

#define COLUMN(source, name) out[#name] = to_numpy(std::move(source.name))
#define COUNT(name) out[#name] = findings.name

nb::dict to_python(SampleColumns&& samples) {
    nb::dict out;
    COLUMN(samples, record_offset), COLUMN(samples, time_ns), COLUMN(samples, period), COLUMN(samples, ip);
    COLUMN(samples, event), COLUMN(samples, misc), COLUMN(samples, pid), COLUMN(samples, tid), COLUMN(samples, cpu);
    return out;
}

nb::dict to_python(SideColumns&& side) {
    nb::dict out;
    COLUMN(side, record_offset), COLUMN(side, time_ns), COLUMN(side, position), COLUMN(side, type);
    COLUMN(side, event), COLUMN(side, misc), COLUMN(side, pid), COLUMN(side, tid), COLUMN(side, cpu);
    return out;
}

nb::dict take_chunk(Scanner& scanner) {
    Chunk chunk = scanner.take_chunk();
    nb::dict out;
    out["samples"] = to_python(std::move(chunk.samples));
    out["side"] = to_python(std::move(chunk.side));
    COLUMN(chunk, copies), COLUMN(chunk, copy_offset), COLUMN(chunk, input_offset);
    return out;
}

nb::dict findings_of(const Scanner& scanner) {
    const ScanFindings& findings = scanner.findings();
    nb::dict out;
    COUNT(sample_records), COUNT(unknown_ids), COUNT(late_records), COUNT(malformed_records);
    COUNT(first_malformed_at), COUNT(damaged_bytes), COUNT(first_damaged_at), COUNT(cut_bytes);
    return out;
}

#define MEMBER(name) {#name, &Sample::name}

const std::map<std::string, u64 Sample::*> kSampleMembers = {
    MEMBER(ip),           MEMBER(addr),           MEMBER(id),
    MEMBER(stream_id),    MEMBER(chain_at),       MEMBER(chain_count),
    MEMBER(raw_at),       MEMBER(raw_size),       MEMBER(branches_at),
    MEMBER(branch_count), MEMBER(user_regs_abi),  MEMBER(branch_counters_at),
    MEMBER(user_regs_at), MEMBER(user_stack_at),  MEMBER(user_stack_size),
    MEMBER(intr_regs_at), MEMBER(intr_regs_abi),  MEMBER(user_stack_capacity),
    MEMBER(weight),       MEMBER(data_src),       MEMBER(transaction),
    MEMBER(phys_addr),    MEMBER(data_page_size), MEMBER(code_page_size), MEMBER(aux_at), MEMBER(aux_size),
    MEMBER(cgroup),       MEMBER(period),         MEMBER(counter_value_at),
};

nb::list sample_fields(const Records& records, InArray<u64> offsets, const std::vector<std::string>& names) {
    std::vector<u64 Sample::*> members;
    std::vector<Column<u64>> columns;
    for (const std::string& name : names) {
        members.push_back(kSampleMembers.at(name));
        columns.emplace_back(offsets.size());
    }
    without_gil([&] {
        for (size_t row = 0; row < offsets.size(); ++row) {
            Sample sample = records.parse_sample(offsets.data()[row]);
            for (size_t index = 0; index < members.size(); ++index) columns[index][row] = sample.*members[index];
        }
    });
    nb::list out;
    for (Column<u64>& column : columns) out.append(to_numpy(std::move(column)));
    return out;
}

}  // namespace

void bind_records(nb::module_& module) {
    module.def("find_tool_records", [](nb::handle data, bool big_endian) {
        Bytes bytes = borrow_span<u8>(data);
        bool is_mapped = is_mapped_file(data);
        ToolRecords found = without_gil([&] { return find_tool_records(Cursor(bytes, big_endian)); });
        if (is_mapped) release_pages(bytes);
        return nb::make_tuple(to_numpy(std::move(found.offsets)), found.whole_until, found.met_damage);
    });
    nb::class_<Records>(module, "Records")
        .def("__init__",
             [](Records* self, bool big_endian, nb::list attrs, InArray<u64> ids, InArray<i32> events) {
                 std::vector<EventLayout> layouts;
                 for (nb::handle attr : attrs) layouts.push_back(layout_of(attr));
                 new (self) Records(Cursor({}, big_endian), std::move(layouts), span_of(ids), span_of(events));
             })
        .def("over", [](const Records& self, nb::handle data) { return self.over(borrow_span<u8>(data)); }, nb::keep_alive<0, 2>())
        .def("sample_fields", sample_fields);
    nb::class_<Scanner>(module, "Scanner")
        .def(nb::init<Records, bool, bool>())
        .def("feed",
             [](Scanner& self, nb::handle data, u64 start, u64 input_offset, bool ends_file) {
                 self.feed({borrow_span<u8>(data), start, input_offset, ends_file, is_mapped_file(data)});
             })
        .def("finish", &Scanner::finish)
        .def("fill", &Scanner::fill, nb::call_guard<nb::gil_scoped_release>())
        .def("take_chunk", take_chunk)
        .def("findings", findings_of)
        .def_prop_ro("read_until", &Scanner::read_until)
        .def_prop_ro("met_compressed", &Scanner::met_compressed)
        .def_prop_ro("blocks_released", &Scanner::blocks_released);
}

}  // namespace offperf
