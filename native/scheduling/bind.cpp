#include "common/python.hpp"
#include "scheduling/critical_path.hpp"
#include "scheduling/running_shares.hpp"
#include "scheduling/scheduler.hpp"

namespace offperf {
namespace {

template <class Row, class Word>
Span<Row> rows_of(const InArray<Word>& words) {
    return {reinterpret_cast<const Row*>(words.data()), words.size() * sizeof(Word) / sizeof(Row)};
}

#define OPTION(name) options.name = nb::cast<decltype(options.name)>(given.attr(#name))

// `given` is an offperf.sources.scheduling.machine._Settings.
SchedulerOptions options_of(nb::handle given) {
    SchedulerOptions options;
    OPTION(asleep_bits), OPTION(disk_bits), OPTION(awaits_work_bits), OPTION(dead_bits), OPTION(tick_ns);
    OPTION(has_switch_records), OPTION(has_switch_samples), OPTION(has_wake_ups), OPTION(wanted_states), OPTION(wants_turns);
    OPTION(wants_sums), OPTION(wants_parallelism), OPTION(only_cpu);
    return options;
}

template <class T>
void borrow_column(Span<T>& span, nb::dict columns, const char* name, size_t size) {
    span = borrow_span<T>(columns[name]);
    if (span.size != size) throw std::invalid_argument("the columns differ in length");
}

#define SAMPLE(name) borrow_column(samples.name, sample_columns, #name, sample_count)
#define SIDE(name) borrow_column(side.name, side_columns, #name, side_count)

void feed(Scheduler& self, const Records& records, InArray<i32> roles, nb::dict sample_columns, nb::dict side_columns) {
    SampleSpans samples;
    SideSpans side;
    size_t sample_count = borrow_span<u16>(sample_columns["event"]).size, side_count = borrow_span<u16>(side_columns["type"]).size;
    SAMPLE(record_offset), SAMPLE(time_ns), SAMPLE(period), SAMPLE(event), SAMPLE(misc), SAMPLE(pid), SAMPLE(tid);
    SAMPLE(cpu), SAMPLE(epoch);
    if (sample_columns.contains("location")) SAMPLE(location);
    if (sample_columns.contains("stack")) SAMPLE(stack);
    SIDE(record_offset), SIDE(time_ns), SIDE(position), SIDE(type), SIDE(misc), SIDE(pid), SIDE(tid), SIDE(cpu), SIDE(epoch);
    without_gil([&] { self.feed(records, rows_of<EventRole>(roles), samples, side); });
}

// The columns that every view reads. A stretch at no known place gets the site `nowhere`.
nb::object stretch_columns(InArray<u64> words, i32 nowhere_location, i32 nowhere_stack, u16 nowhere_mode) {
    Span<Stretch> rows = rows_of<Stretch>(words);
    size_t size = rows.size;
    Column<u64> end_ns(size), length_ns(size);
    Column<i32> pid(size), tid(size), epoch(size), cpu(size), location(size), stack(size);
    Column<u16> mode(size);
    without_gil([&] {
        for (size_t row = 0; row < size; ++row) {
            const Stretch own = rows[row];
            bool is_known = own.site.location >= 0;
            end_ns[row] = own.end_ns, length_ns[row] = own.length_ns;
            pid[row] = own.pid, tid[row] = own.tid, epoch[row] = own.epoch, cpu[row] = own.cpu;
            location[row] = is_known ? own.site.location : nowhere_location;
            stack[row] = is_known ? own.site.stack : nowhere_stack;
            mode[row] = is_known ? own.cpu_mode : nowhere_mode;
        }
    });
    return to_tuple(end_ns, length_ns, pid, tid, epoch, cpu, location, stack, mode);
}

}  // namespace

void bind_scheduling(nb::module_& module) {
    nb::class_<Scheduler>(module, "Scheduler")
        .def("__init__", [](Scheduler* self, nb::handle options) { new (self) Scheduler(options_of(options)); })
        .def("feed", feed)
        .def("expect_all_threads", &Scheduler::expect_all_threads)
        .def("finish", &Scheduler::finish)
        .def("stretch_count", [](const Scheduler& self) { return self.stretches.size(); })
        .def("take_stretches", [](Scheduler& self) { return rows_to_numpy(std::move(self.stretches)); })
        .def("take_turns", [](Scheduler& self) { return rows_to_numpy(std::move(self.turns)); })
        .def("take_parallelism", [](Scheduler& self) { return to_numpy(std::move(self.parallelism)); })
        .def("totals", [](const Scheduler& self) { return rows_to_numpy(self.totals()); })
        .def("whole_cpus", &Scheduler::whole_cpus)
        .def("findings", [](const Scheduler& self) {
            return nb::make_tuple(self.findings.losses, self.findings.contradictions, self.findings.inferred_returns);
        });
    module.def("stretch_columns", stretch_columns);
    nb::class_<CriticalPath>(module, "CriticalPath")
        .def(nb::init<i32>())
        .def("walk_back", [](CriticalPath& self, InArray<u64> words, bool is_the_start) {
            return rows_to_numpy(without_gil([&] { return self.walk_back(rows_of<Stretch>(words), is_the_start); }));
        });
    nb::class_<RunningShares>(module, "RunningShares")
        .def(nb::init<>())
        .def("count", [](RunningShares& self, InArray<u64> words) { self.count(rows_of<Stretch>(words)); })
        .def("apply", [](RunningShares& self, InArray<u64> words) { return rows_to_numpy(self.apply(rows_of<Stretch>(words))); });
}

}  // namespace offperf
