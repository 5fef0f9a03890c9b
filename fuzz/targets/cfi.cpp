// Parts: flags and the section's address; .eh_frame or .debug_frame; registers; a stack dump.
#include "parts.hpp"
#include "unwind/walker.hpp"

using namespace offperf;

constexpr size_t kFunctionsWalked = 16;
constexpr i32 kPid = 1;

static UnwindAbi make_abi(u32 word_size, bool has_link_register) {
    UnwindAbi abi{};
    abi.word_size = word_size;
    abi.stack_pointer = has_link_register ? 31 : word_size == 8 ? 7 : 4;
    abi.frame_pointer = has_link_register ? 29 : word_size == 8 ? 6 : 5;
    abi.link_register = has_link_register ? 30 : -1;
    abi.frame_record_floats = has_link_register;
    if (has_link_register) abi.address_widths = {48, 39};
    abi.trampolines = {{"\x0f\x05", 8, {0, 16, 24}}};
    return abi;
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    Parts parts(data, size);
    std::vector<u64> settings = parts.next_words(2);
    bool big_endian = settings[0] & 1, is_eh_frame = settings[0] & 8;
    UnwindAbi abi = make_abi(settings[0] & 2 ? 8 : 4, settings[0] & 4);
    CfiTable table({parts.next(), settings[1], is_eh_frame, big_endian, abi.word_size});
    std::vector<u64> values = parts.next_words(kRegisterCount);
    Registers registers;
    for (u32 number = 0; number < kRegisterCount; ++number) registers.set(number, values[number]);
    Bytes stack = parts.next();

    BinaryCode code;
    code.file = stack;
    code.segments = {{0, u64{1} << 40, 0}};
    code.eh_frame = &table;
    BinaryLoader loader{[&](i32) { return code; }, [](i32) { return std::vector<const CfiTable*>{}; }};
    Sites sites(abi, loader);
    std::vector<CodeMapping> mappings{{0, 0, 0}};
    AddressSpaces spaces;
    spaces.apply({{0, u64{1} << 40, 0, SpaceChange::kMap, kPid, 0}});
    spaces.advance_to(0);
    ProcessCode process{abi, sites, mappings, spaces, kPid};

    for (size_t index = 0; index < std::min(table.entries().size(), kFunctionsWalked); ++index) {
        const Fde& function = table.entries()[index];
        for (u64 pc : {function.start, function.start + (function.end - function.start) / 2, function.end - 1}) {
            StackDump dump(stack, values[abi.stack_pointer], big_endian);
            Column<u64> addresses;
            walk_stack(process, pc, registers, dump, addresses);
            caller_in_link_register(process, pc, values[0], values[30]);
        }
    }
    return 0;
}
