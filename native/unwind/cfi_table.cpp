#include "unwind/cfi_table.hpp"

#include <algorithm>

#include "unwind/cfi_program.hpp"

namespace offperf {
namespace {

constexpr u8 kFormatBits = 0x0f;
constexpr u8 kBaseBits = 0x70;
constexpr u8 kPcRelative = 0x10;
constexpr u8 kOmitted = 0xff;
constexpr unsigned kMaxDamagedEntries = 10000;

u64 read_encoded_number(Cursor& cursor, u8 encoding, unsigned word_size) {
    switch (encoding & kFormatBits) {
    case 0x0: return cursor.read_sized(word_size);
    case 0x1: return cursor.uleb();
    case 0x2: return cursor.read<u16>();
    case 0x3: return cursor.read<u32>();
    case 0x4:
    case 0xc: return cursor.read<u64>();
    case 0x9: return cursor.sleb();
    case 0xa: return cursor.read<i16>();
    case 0xb: return cursor.read<i32>();
    }
    cursor.fail("a pointer has an unknown encoding");
}

void read_augmentation(std::string_view letters, Cursor data, Cie& cie) {
    for (char letter : letters) {
        if (letter == 'R') {
            cie.pointer_encoding = data.read<u8>();
        } else if (letter == 'L') {
            data.skip(1);
        } else if (letter == 'P') {
            u8 encoding = data.read<u8>();
            if (encoding != kOmitted) read_encoded_number(data, encoding, cie.word_size);
        } else if (letter == 'S') {
            cie.signal_frame = true;
        } else if (letter != 'B' && letter != 'G') {  // AArch64's second key and memory tags carry no data.
            return;
        }
    }
}

}  // namespace

u64 read_encoded_pointer(Cursor& cursor, u8 encoding, unsigned word_size, u64 section_vaddr) {
    u8 base = encoding & kBaseBits;
    if (base != 0 && base != kPcRelative) cursor.fail("a code pointer has an unknown base");
    u64 value = base ? section_vaddr + cursor.position() : 0;
    value += read_encoded_number(cursor, encoding, word_size);
    return word_size == 4 ? static_cast<u32>(value) : value;
}

struct CfiTable::Entry {
    enum { kPadding, kCie, kFde } kind = kPadding;
    u64 cie_offset = 0;
    Cursor body = {};
};

CfiTable::CfiTable(const CfiSection& section) : section_(section) {
    add_entries(Cursor(section.bytes, section.big_endian), section.elf_vaddr);
    sort_entries();
}

CfiTable::CfiTable(const CfiSection& section, const std::vector<CfiPiece>& pieces) : section_(section) {
    for (const CfiPiece& piece : pieces) {
        if (piece.offset > section.bytes.size || piece.size > section.bytes.size - piece.offset) continue;
        size_t first = fdes_.size();
        u64 piece_vaddr = piece.code_start + ((piece.code_end - piece.code_start + 7) & ~u64{7});
        Cursor cursor = Cursor(section.bytes, section.big_endian).at(piece.offset);
        add_entries(cursor.window(piece.size), piece_vaddr - piece.offset);
        auto is_outside = [&](const Fde& fde) { return fde.start < piece.code_start || fde.start >= piece.code_end; };
        fdes_.erase(std::remove_if(fdes_.begin() + first, fdes_.end(), is_outside), fdes_.end());
        for (size_t at = first; at < fdes_.size(); ++at) fdes_[at].end = std::min(fdes_[at].end, piece.code_end);
    }
    sort_entries();
}

void CfiTable::add_entries(Cursor cursor, u64 section_vaddr) {
    unsigned damaged_entries = 0;
    try {
        while (cursor.remaining() >= 4 && damaged_entries < kMaxDamagedEntries) {
            Entry entry = read_entry(cursor);
            if (entry.kind == Entry::kPadding && section_.is_eh_frame) break;
            try {
                if (entry.kind == Entry::kFde) add_fde(entry, section_vaddr);
            } catch (const Malformed&) {
                ++damaged_entries;
            }
        }
    } catch (const Malformed&) {
        ++damaged_entries;
    }
    damaged_ |= damaged_entries > 0;
}

void CfiTable::sort_entries() {
    std::stable_sort(fdes_.begin(), fdes_.end(), [](const Fde& a, const Fde& b) { return a.start < b.start; });
}

CfiTable::Entry CfiTable::read_entry(Cursor& cursor) const {
    u64 length = cursor.read<u32>();
    bool is_dwarf64 = length == UINT32_MAX;
    if (is_dwarf64) length = cursor.read<u64>();
    if (length == 0) return {};
    Cursor body = cursor.window(length);
    u64 id_offset = body.position();
    if (section_.is_eh_frame) {
        u64 distance = body.read<u32>();
        return {distance ? Entry::kFde : Entry::kCie, id_offset - distance, body};
    }
    u64 id = body.read_sized(is_dwarf64 ? 8 : 4);
    return {id == (is_dwarf64 ? UINT64_MAX : UINT32_MAX) ? Entry::kCie : Entry::kFde, id, body};
}

void CfiTable::add_fde(Entry entry, u64 section_vaddr) {
    u32 cie_id = cie_at(entry.cie_offset);
    const Cie& cie = cies_[cie_id];
    Cursor& body = entry.body;
    u64 start = read_encoded_pointer(body, cie.pointer_encoding, cie.word_size, section_vaddr);
    u64 end = start + read_encoded_number(body, cie.pointer_encoding, cie.word_size);
    if (cie.has_augmentation_data) body.skip(body.uleb());
    if (body.remaining() > UINT32_MAX) body.fail("an entry is too long");
    // Linkers give the functions that they discard an address of 0 or of all ones.
    if (start != 0 && end > start) fdes_.push_back({start, end, body.position(), u32(body.remaining()), cie_id});
}

u32 CfiTable::cie_at(u64 offset) {
    auto known = cie_of_offset_.find(offset);
    if (known != cie_of_offset_.end()) return known->second;
    Cursor cursor = Cursor(section_.bytes, section_.big_endian).at(offset);
    Entry entry = read_entry(cursor);
    if (entry.kind != Entry::kCie) cursor.fail("an FDE does not point to a CIE");
    cies_.push_back(read_cie(entry.body));
    return cie_of_offset_[offset] = static_cast<u32>(cies_.size() - 1);
}

Cie CfiTable::read_cie(Cursor body) const {
    Cie cie;
    u8 version = body.read<u8>();
    if (version != 1 && version != 3 && version != 4) body.fail("a CIE has an unknown version");
    std::string_view augmentation = body.c_string();
    cie.word_size = section_.word_size;
    if (version == 4) {
        cie.word_size = body.read<u8>();
        if (body.read<u8>() != 0) body.fail("a CIE uses segments");
    }
    cie.code_alignment = body.uleb();
    cie.data_alignment = body.sleb();
    cie.return_column = version == 1 ? body.read<u8>() : body.uleb();
    cie.has_augmentation_data = !augmentation.empty() && augmentation[0] == 'z';
    if (cie.has_augmentation_data) read_augmentation(augmentation.substr(1), body.window(body.uleb()), cie);
    else if (augmentation == "S") cie.signal_frame = true;
    else if (!augmentation.empty()) body.fail("a CIE has an unknown augmentation");
    cie.instructions = body;
    return cie;
}

const Fde* CfiTable::find(u64 elf_vaddr) const {
    auto after = std::upper_bound(fdes_.begin(), fdes_.end(), elf_vaddr,
                                  [](u64 address, const Fde& fde) { return address < fde.start; });
    return after != fdes_.begin() && elf_vaddr < after[-1].end ? &after[-1] : nullptr;
}

FrameRules CfiTable::rules_at(const Fde& fde, u64 elf_vaddr) const {
    Cursor entry = Cursor(section_.bytes, section_.big_endian).at(fde.instructions_offset);
    return run_cfi_program(cies_[fde.cie], entry.window(fde.instructions_size), fde.start, elf_vaddr,
                           section_.elf_vaddr);
}

}  // namespace offperf
