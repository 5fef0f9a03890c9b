#include "common/python.hpp"
#include "intel_pt/call_lines.hpp"
#include "intel_pt/sampler.hpp"
#include "intel_pt/walker.hpp"

namespace offperf {
namespace {

using namespace pt;

// `given` is a named tuple with the same fields, in offperf.sources.traces.intel_pt.
#define READ(into, name) into.name = nb::cast<decltype(into.name)>(given.attr(#name))

// Rows come as the words of a structured array.
template <class Row>
std::vector<Row> rows_of(InArray<u64> words) {
    std::vector<Row> rows(words.size() * sizeof(u64) / sizeof(Row));
    if (!rows.empty()) std::memcpy(rows.data(), words.data(), rows.size() * sizeof(Row));
    return rows;
}

WalkSettings walk_settings(nb::handle given) {
    WalkSettings walk;
    ClockSettings& clock = walk.clock;
    READ(clock, zero_ns), READ(clock, multiplier), READ(clock, shift), READ(clock, mtc_shift), READ(clock, tsc_per_crystal);
    READ(clock, crystal_per_tsc), READ(clock, nominal_ratio), READ(clock, has_mtc), READ(clock, has_cyc);
    READ(walk, has_times), READ(walk, has_branches), READ(walk, compresses_returns), READ(walk, has_kernel);
    READ(walk, has_events), READ(walk, quick);
    if (clock.shift > 63 || clock.mtc_shift > 15) throw std::invalid_argument("a clock's shift is too large");
    return walk;
}

SampleSettings sample_settings(nb::handle given) {
    SampleSettings made;
    READ(made, kinds), READ(made, branch_filter), READ(made, period), READ(made, period_is_time);
    READ(made, approximates_cycles), READ(made, tracks_depth), READ(made, most_callers), READ(made, most_branches);
    return made;
}

// All that the walkers of one buffer have in common.
struct BufferToWalk {
    WalkSettings settings;
    CodeStore& code;
    const AddressSpaces& spaces;
    Schedule schedule;
};

void new_walker(Walker* self, BufferToWalk& buffer, nb::handle given) {
    Segment segment{};
    READ(segment, end), READ(segment, offset), READ(segment, nearby_tsc), READ(segment, ends_in_loss), READ(segment, fixed_time);
    segment.start = static_cast<Segment::Start>(nb::cast<u8>(given.attr("start")));
    segment.bytes = borrow_span<u8>(given.attr("data"));
    segment.pieces = borrow_span<i64>(given.attr("pieces"));
    new (self) Walker(buffer.settings, buffer.code, buffer.schedule, buffer.spaces, segment);
}

#define TAKE(name) columns[#name] = to_numpy(std::move(samples.name))

nb::dict take_samples(Sampler& sampler) {
    Samples samples = sampler.take_samples();
    nb::dict columns;
    TAKE(time_ns), TAKE(period), TAKE(ip), TAKE(addr), TAKE(instructions), TAKE(cycles), TAKE(cpu), TAKE(pid), TAKE(tid);
    TAKE(epoch), TAKE(depth), TAKE(callers), TAKE(flags), TAKE(kind), TAKE(caller_ends), TAKE(caller_rows);
    TAKE(caller_addresses), TAKE(caller_is_interrupted), TAKE(branches), TAKE(branch_count);
    return columns;
}

}  // namespace

void bind_intel_pt(nb::module_& module) {
    nb::class_<CodeStore>(module, "TracedCode")
        .def("__init__", [](CodeStore* self, InArray<u64> pokes, u64 kernel_start) {
            new (self) CodeStore(rows_of<PokedByte>(pokes), kernel_start);
        })
        .def("supply", [](CodeStore& self, i32 mapping, u64 wanted, u64 start, u64 size, InArray<u8> bytes) {
            self.supply(mapping, wanted, start, size, span_of(bytes));
        });
    nb::class_<BufferToWalk>(module, "BufferToWalk")
        .def(
            "__init__",
            [](BufferToWalk* self, CodeStore& code, AddressSpaces& spaces, nb::handle epoch_ends, nb::handle settings,
               InArray<u64> switches, u64 switch_address) {
                Schedule schedule{rows_of<Switch>(switches), borrow_span<u64>(epoch_ends), switch_address};
                new (self) BufferToWalk{walk_settings(settings), code, spaces, std::move(schedule)};
            },
            nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>());
    nb::class_<Walker>(module, "TraceWalker")
        .def("__init__", new_walker, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
        .def("walk", [](Walker& self, size_t most_steps) { return without_gil([&] { return int{self.walk(most_steps)}; }); })
        .def("wanted", [](const Walker& self) { return nb::make_tuple(self.wanted().first, self.wanted().second); });
    nb::class_<Sampler>(module, "TraceSampler")
        .def(
            "__init__",
            [](Sampler* self, CodeStore& code, nb::handle settings, InArray<i32> cpus, InArray<u64> births, InArray<u64> probes) {
                new (self) Sampler(sample_settings(settings), code, span_of(cpus), rows_of<Birth>(births), rows_of<Probe>(probes));
            },
            nb::keep_alive<1, 2>())
        .def("run", [](Sampler& self, size_t most_samples) { return without_gil([&] { return self.run(most_samples); }); })
        .def("feed", [](Sampler& self, size_t lane, Walker& walker) { self.feed(lane, walker.take_path()); })
        .def("close", &Sampler::close)
        .def("take_samples", take_samples);
    module.def("steady_widths", [](InArray<i32> lengths, i32 width) { return to_numpy(steady_widths(span_of(lengths), width)); });
    module.def("within_calls", [](InArray<i32> thread, InArray<i32> level, InArray<i32> enters, OutArray<i32> open_depth) {
        return to_numpy(within_calls(span_of(thread), span_of(level), span_of(enters), open_depth.data(), open_depth.size()));
    });
    module.def("x86_instruction", [](InArray<u8> code, u64 address, u8 width) {
        Instruction found = decode_instruction(span_of(code), address, static_cast<Width>(width % 3));
        return nb::make_tuple(found.size, static_cast<int>(found.branch), found.target);
    });
}

}  // namespace offperf
