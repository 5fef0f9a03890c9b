// Parts: flags and the start of code; addresses; then the sections of a binary, a split unit and a dwz file.
#include "dwarf/lookup.hpp"
#include "parts.hpp"

using namespace offperf;
using namespace offperf::dwarf;

static Sections next_sections(Parts& parts, bool big_endian) {
    return {parts.next(), parts.next(), parts.next(), parts.next(), parts.next(), parts.next(),
            parts.next(), parts.next(), parts.next(), parts.next(), big_endian};
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    Parts parts(data, size);
    std::vector<u64> settings = parts.next_words(2), addresses = parts.next_words(0);
    std::sort(addresses.begin(), addresses.end());
    bool big_endian = settings[0] & 1;
    Sections own = next_sections(parts, big_endian), split = next_sections(parts, big_endian);
    Sections supplement = next_sections(parts, big_endian);
    Query query{own, supplement, {{addresses.data(), addresses.size()}, settings[1]}, true,
                [&](const SplitUnitName&) { return split.info.empty() ? std::nullopt : std::optional(split); }};
    if (supplement.info.empty()) query.supplement.reset();

    Answer answer = look_up(query);

    if (answer.starts.size() != addresses.size() + 1) std::abort();
    for (size_t frame = 0; frame < answer.name.size(); ++frame)
        if (answer.name[frame] >= i64(answer.names.size()) || answer.file[frame] >= i64(answer.files.size())) std::abort();
    return 0;
}
