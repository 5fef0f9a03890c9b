#include "common/python.hpp"
#include "spe/records.hpp"

namespace offperf {

void bind_spe(nb::module_& module) {
    module.def("decode_spe", [](InArray<u8> data, u64 offset, bool is_lost, size_t most) {
        Column<SpeRecord> records;
        SpeProgress progress = without_gil([&] { return decode_spe(span_of(data), offset, is_lost, most, records); });
        return nb::make_tuple(rows_to_numpy(std::move(records)), progress.read_until, progress.damaged_bytes, progress.is_lost);
    });
}

}  // namespace offperf
