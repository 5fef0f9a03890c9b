#include "unwind/sites.hpp"

#include <algorithm>

#include "unwind/arm_rules.hpp"
#include "unwind/powerpc_rules.hpp"

namespace offperf {
namespace {

using namespace std::string_view_literals;

// The code at a program's or loader's entry point has no caller, and often no CFI to say so.
constexpr u64 kEntryCodeSize = 128;
constexpr u64 kX86PltHeaderSize = 16;

const FileRange* range_at(const std::vector<FileRange>& ranges, u64 file_offset) {
    for (const FileRange& range : ranges)
        if (range.holds(file_offset)) return &range;
    return nullptr;
}

// The kernel left every register of the interrupted code in a block at the stack pointer.
FrameRules signal_context_rules(const UnwindAbi& abi, const SignalTrampoline& trampoline) {
    FrameRules rules{{Rule::kRegisterOffset, abi.stack_pointer}, {Rule::kAtCfaOffset, 0, trampoline.pc_offset}, {}, true};
    for (u32 number = 0; number < std::min<size_t>(trampoline.register_offsets.size(), kRegisterCount); ++number)
        rules.changed.push_back({number, {Rule::kAtCfaOffset, 0, trampoline.register_offsets[number]}});
    return rules;
}

std::optional<FrameRules> trampoline_rules(const UnwindAbi& abi, const BinaryCode& binary, u64 file_offset,
                                           bool anywhere_inside) {
    const SignalTrampoline* nearest = nullptr;
    u64 nearest_distance = UINT64_MAX;
    for (const SignalTrampoline& trampoline : abi.trampolines)
        for (u64 back = 0; back <= (anywhere_inside ? trampoline.code.size() : 0) && back < nearest_distance; ++back)
            if (binary.code_is(file_offset - back, trampoline.code)) nearest = &trampoline, nearest_distance = back;
    if (!nearest) return std::nullopt;
    return signal_context_rules(abi, *nearest);
}

// For code that has changed no register that its caller needs.
FrameRules frameless_rules(const UnwindAbi& abi, i64 pushed_words) {
    if (abi.has_link_register())
        return {{Rule::kRegisterOffset, abi.stack_pointer, abi.frame_address_bias},
                {Rule::kRegisterOffset, u32(abi.link_register)}, {}};
    i64 word = abi.word_size;
    return {{Rule::kRegisterOffset, abi.stack_pointer, (pushed_words + 1) * word}, {Rule::kAtCfaOffset, 0, -word}, {}};
}

// With lazy binding an entry pushes one word and jumps to the header, which pushes another.
i64 words_pushed_by_x86_stub(const BinaryCode& binary, const FileRange& stubs, u64 file_offset) {
    bool has_header = binary.code_is(stubs.file_offset, "\xff\x35"sv) || binary.code_is(stubs.file_offset, "\xff\xb3"sv);
    u64 into = file_offset - stubs.file_offset;
    if (has_header && into < kX86PltHeaderSize) return into ? 2 : 1;
    return binary.code_is(file_offset, "\xe9"sv) || binary.code_is(file_offset, "\xf2\xe9"sv);
}

// Places where the frame pointer is still, or again, the caller's.
std::optional<FrameRules> x86_edge_rules(const UnwindAbi& abi, const BinaryCode& binary, u64 file_offset) {
    std::string_view set_frame_pointer = abi.word_size == 8 ? "\x48\x89\xe5"sv : "\x89\xe5"sv;
    auto opens_frame = [&](u64 at) { return binary.code_is(at, "\x55"sv) && binary.code_is(at + 1, set_frame_pointer); };
    bool lands = binary.code_is(file_offset, "\xf3\x0f\x1e"sv) && opens_frame(file_offset + 4);
    if (lands || opens_frame(file_offset) || binary.code_is(file_offset, "\xc3"sv)) return frameless_rules(abi, 0);
    if (opens_frame(file_offset - 1)) return frameless_rules(abi, 1);
    return std::nullopt;
}

// The GNU C library ends the CFI of clone and clone3 before their system call, since two threads return from it. In the
// caller, whose rax is not 0, the return address is on top of the stack. The new thread has no caller.
std::optional<FrameRules> x86_clone_rules(const UnwindAbi& abi, const BinaryCode& binary, u64 file_offset) {
    // syscall; test %rax, %rax; jl error; jz child; ret
    auto is_call = [&](u64 at) {
        return binary.code_is(at, "\x0f\x05\x48\x85\xc0\x7c"sv) && binary.code_is(at + 7, "\x74\x01\xc3"sv);
    };
    // DW_OP_breg7 0, DW_OP_deref, DW_OP_breg0 0, DW_OP_lit0, DW_OP_ne, DW_OP_mul
    static const u8 kTopOfStackOrZero[] = {0x77, 0, 0x06, 0x70, 0, 0x30, 0x2e, 0x1e};
    for (u64 back : {0, 2, 5, 7})
        if (abi.word_size == 8 && is_call(file_offset - back)) {
            FrameRules rules = frameless_rules(abi, 0);
            rules.return_address = {Rule::kExpression, 0, 0, Cursor({kTopOfStackOrZero, sizeof kTopOfStackOrZero}, false)};
            return rules;
        }
    return std::nullopt;
}

// What the instructions themselves tell, where there is no CFI.
std::optional<FrameRules> rules_from_code(const UnwindAbi& abi, const BinaryCode& binary, u64 file_offset) {
    if (const FileRange* stubs = range_at(binary.stubs, file_offset))
        return frameless_rules(abi, abi.has_link_register() ? 0 : words_pushed_by_x86_stub(binary, *stubs, file_offset));
    if (auto rules = trampoline_rules(abi, binary, file_offset, true)) return rules;
    if (abi.has_link_register()) return std::nullopt;
    if (auto rules = x86_clone_rules(abi, binary, file_offset)) return rules;
    return x86_edge_rules(abi, binary, file_offset);
}

// Not every compiler's CFI describes an epilogue, so there the instructions come first.
void read_arm_code(const BinaryCode& code, const FileRange& segment, u64 place, u64 elf_vaddr, bool running, Site& site) {
    bool is_outermost = site.rules ? site.rules->return_address.kind == Rule::kUndefined
                                   : site.without_rules == StackEnd::kComplete && !running;
    if (is_outermost || site.is_signal_trampoline() || (site.rules && !running)) return;
    std::optional<bool> is_thumb = running ? is_thumb_by_symbol(code, elf_vaddr) : std::optional<bool>(place & 1);
    if (site.rules && !is_thumb) return;
    place |= is_thumb ? *is_thumb : looks_like_thumb(code, place);
    try {
        auto rules = site.rules ? arm_epilogue_rules(code, segment, place) : arm_rules(code, segment, place, running);
        if (!rules && !is_thumb && !(place & 2)) rules = arm_rules(code, segment, place ^ 1, running);
        if (rules) site.rules = std::move(rules);
    } catch (const Malformed&) {
        site.without_rules = StackEnd::kBadCfi;
    }
}

}  // namespace

const Site& Sites::at(i32 binary, u64 file_offset, bool running) {
    u32 narrow = static_cast<u32>(binary) * 2 + running;
    i32 id = ids_.find(file_offset, narrow);
    if (id >= 0) return sites_[id];
    sites_.push_back(examine(binary, file_offset, running));
    ids_.intern(file_offset, narrow);
    return sites_.back();
}

Sites::Loaded& Sites::loaded(i32 binary) {
    auto known = binaries_.find(binary);
    return known != binaries_.end() ? known->second : binaries_[binary] = {loader_.code(binary), std::nullopt, std::nullopt};
}

Site Sites::examine(i32 binary, u64 place, bool running) {
    u64 file_offset = place & ~u64{abi_.has_thumb};
    const BinaryCode& code = loaded(binary).code;
    // A trampoline is recognised by its code first, because kernels give theirs no CFI or a misleading one.
    Site site{trampoline_rules(abi_, code, file_offset, false), code.without_rules};
    u64 instruction = file_offset - !running;
    const FileRange* segment = range_at(code.segments, instruction);
    if (site.rules || !segment) return site;

    u64 elf_vaddr = instruction - segment->file_offset + segment->elf_vaddr;
    if (code.entry_vaddr && elf_vaddr - (code.entry_vaddr & ~u64{abi_.has_thumb}) < kEntryCodeSize)
        site.without_rules = StackEnd::kComplete;
    if (code.is_go && !running)
        if (auto end = loader_.end_at_stack_switch(binary, elf_vaddr)) return {std::nullopt, *end, std::nullopt, false, true};
    look_up_cfi(binary, elf_vaddr, site);
    if (!site.rules && code.sframe.size) look_up_sframe(binary, elf_vaddr, site);
    if (!running && is_fibre_root(binary, file_offset, elf_vaddr + 1, site))
        return {std::nullopt, StackEnd::kComplete, std::nullopt, true, true};
    if (site.is_signal_trampoline() && site.rules->changed.empty()) site.rules.reset();
    if (!site.rules && running) site.rules = rules_from_code(abi_, code, file_offset);
    if (abi_.has_thumb) read_arm_code(code, *segment, place, elf_vaddr, running, site);
    if (abi_.always_chains && running && !site.is_signal_trampoline())
        site.rules_for_dumps = powerpc_rules(abi_, code, file_offset, site.rules.has_value());
    // A leaf saves registers below the stack pointer, where no dump reaches, so a frame pointer may have been lost.
    if (abi_.always_chains && !running && site.rules && !site.is_signal_trampoline() &&
        site.rules->cfa.source != abi_.stack_pointer)
        site.rules->cfa = {Rule::kAtRegisterOffset, abi_.stack_pointer};
    return site;
}

// `before` describes the byte before the return address.
bool Sites::is_fibre_root(i32 binary, u64 file_offset, u64 elf_vaddr, const Site& before) {
    if (before.is_signal_trampoline()) return false;
    const BinaryCode& code = loaded(binary).code;
    // On these two the GNU C library's root has no entry of its own in the CFI, so it is known by its instructions.
    if (abi_.has_thumb) return is_arm_fibre_root(code, file_offset);
    if (abi_.always_chains) return before.rules && is_powerpc_fibre_root(code, file_offset);
    const Fde* function = code.eh_frame ? code.eh_frame->find(elf_vaddr) : nullptr;
    // Boost.Context has no CFI there. It jumps to the fibre's function, with the next address on the stack.
    bool follows_a_jump = !before.rules && !abi_.has_link_register() && code.code_is(file_offset - 2, "\xff\xe3"sv);
    bool begins_a_function = function && function->start == elf_vaddr;
    return (begins_a_function || follows_a_jump) && !loader_.may_follow_a_call(binary, elf_vaddr);
}

void Sites::look_up_sframe(i32 binary, u64 elf_vaddr, Site& site) {
    Loaded& tables = loaded(binary);
    try {
        if (!tables.sframe) tables.sframe.emplace(tables.code.cursor_of(tables.code.sframe), tables.code.sframe.elf_vaddr);
        site.rules = tables.sframe->rules_at(abi_, elf_vaddr);
    } catch (const Malformed&) {
        site.without_rules = StackEnd::kBadCfi;
        if (!tables.sframe) tables.code.sframe = {}, tables.code.without_rules = StackEnd::kBadCfi;
    }
}

void Sites::look_up_cfi(i32 binary, u64 elf_vaddr, Site& site) {
    auto found_in = [&](const CfiTable* table) {
        const Fde* fde = table ? table->find(elf_vaddr) : nullptr;
        if (!fde) return false;
        site.function_vaddr = fde->start;
        try {
            site.rules = table->rules_at(*fde, elf_vaddr);
        } catch (const Malformed&) {
            site.without_rules = StackEnd::kBadCfi;
        }
        return site.rules.has_value();
    };
    Loaded& tables = loaded(binary);
    if (found_in(tables.code.eh_frame)) return;
    if (!tables.debug_frames) tables.debug_frames = loader_.debug_frames(binary);
    for (const CfiTable* table : *tables.debug_frames)
        if (found_in(table)) return;
}

}  // namespace offperf
