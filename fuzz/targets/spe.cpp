// The input is an Arm SPE buffer. Decoding it a record at a time must give what decoding it at once does.
#include "spe/records.hpp"

using namespace offperf;

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    Column<SpeRecord> whole, stepwise;
    SpeProgress all = decode_spe({data, size}, 0, false, SIZE_MAX, whole);
    if (all.read_until > size || all.damaged_bytes > all.read_until) std::abort();
    for (size_t row = 0; row < whole.size(); ++row)
        if (!(whole[row].parts & kSpePc) || (row && whole[row].offset <= whole[row - 1].offset)) std::abort();

    u64 position = 0, damaged_bytes = 0;
    SpeProgress step;
    do {
        step = decode_spe({data + position, size - position}, position, step.is_lost, 1, stepwise);
        position += step.read_until, damaged_bytes += step.damaged_bytes;
    } while (step.read_until);
    if (position != all.read_until || damaged_bytes != all.damaged_bytes || stepwise.size() != whole.size()) std::abort();
    if (whole.size() && std::memcmp(whole.data(), stepwise.data(), whole.size() * sizeof(SpeRecord))) std::abort();
    return 0;
}
