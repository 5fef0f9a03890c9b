// Parts: the architecture, the byte order, and the ranges of the code, .ARM.exidx and .sframe; a binary; a stack dump.
#include "parts.hpp"
#include "unwind/walker.hpp"

using namespace offperf;

constexpr u64 kPlacesWalked = 24, kStackStart = 0x70000000;
constexpr i32 kPid = 1;

static UnwindAbi make_abi(u64 kind) {
    UnwindAbi abi{};
    abi.word_size = kind == 0 ? 4 : 8;
    if (kind == 0) abi.stack_pointer = 13, abi.frame_pointer = 11, abi.link_register = 14, abi.has_thumb = true;
    if (kind == 1) abi.stack_pointer = 1, abi.frame_pointer = 31, abi.link_register = kHighLinkSlot, abi.chain_link_offset = 16;
    if (kind == 2) abi.stack_pointer = 7, abi.frame_pointer = 6, abi.link_register = -1;
    if (kind == 3) abi.stack_pointer = 15, abi.frame_pointer = 11, abi.link_register = 14, abi.chain_link_offset = 112;
    abi.always_chains = kind == 1;
    abi.frame_address_bias = kind == 3 ? 160 : 0;
    return abi;
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    Parts parts(data, size);
    std::vector<u64> settings = parts.next_words(11);
    auto range = [&](size_t first) { return FileRange{settings[first], settings[first + 1], settings[first + 2]}; };
    UnwindAbi abi = make_abi(settings[0] % 4);
    FileRange text = range(2);
    BinaryCode code;
    code.big_endian = settings[1] & 1;
    code.file = parts.next();
    code.segments = {text, {0, code.file.size, 0}};
    code.exidx = range(5);
    code.sframe = range(8);
    Bytes stack = parts.next();

    BinaryLoader loader{[&](i32) { return code; }, [](i32) { return std::vector<const CfiTable*>{}; }};
    Sites sites(abi, loader);
    std::vector<CodeMapping> mappings{{0, 0, 0}};
    AddressSpaces spaces;
    spaces.apply({{0, u64{1} << 24, 0, SpaceChange::kMap, kPid, 0}});
    spaces.advance_to(0);
    ProcessCode process{abi, sites, mappings, spaces, kPid};

    Registers registers;
    for (u32 number = 0; number < kRegisterCount; ++number) registers.set(number, kStackStart);
    for (u64 index = 0; index < kPlacesWalked; ++index) {
        u64 pc = text.file_offset + text.size / kPlacesWalked * index;
        registers.set(abi.link_register, pc + 9);
        StackDump dump(stack, kStackStart, code.big_endian);
        Column<u64> addresses;
        walk_stack(process, pc & ~u64{1}, registers, dump, addresses);
    }
    return 0;
}
