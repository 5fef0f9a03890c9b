#include "dwarf/lookup.hpp"

#include <deque>

#include "dwarf/inlines.hpp"

namespace offperf::dwarf {
namespace {

constexpr u64 kNoUnit = ~u64{0};
constexpr i32 kUnset = -2;
// Copying a name costs one step for this many bytes.
constexpr u64 kBytesPerStep = 16;

class StringIds {
public:
    i32 intern(std::string_view text, Budget& budget) {
        if (text.empty()) return -1;
        budget.spend(text.size() / kBytesPerStep);
        if (auto known = ids_.find(text); known != ids_.end()) return known->second;
        auto id = static_cast<i32>(texts_.size());
        return ids_[texts_.emplace_back(text)] = id;
    }
    std::vector<std::string> release() { return {std::move_iterator(texts_.begin()), std::move_iterator(texts_.end())}; }

private:
    std::deque<std::string> texts_;
    std::unordered_map<std::string_view, i32> ids_;
};

class Lookup {
public:
    explicit Lookup(const Query& query)
        : query_(query),
          supplement_(query.supplement.value_or(Sections{}), budget_),
          file_(query.sections, budget_, query.supplement ? &supplement_ : nullptr),
          unit_of_(query.wanted.size(), kNoUnit),
          places_(query.wanted.size()) {
        budget_.allow_for_addresses(query.wanted.size());
    }

    Answer run() {
        claim_by_address_table();
        if (std::count(unit_of_.begin(), unit_of_.end(), kNoUnit)) claim_by_unit_ranges();
        std::map<u64, std::vector<size_t>> indexes_of_unit;
        for (size_t index = 0; index < unit_of_.size(); ++index)
            if (unit_of_[index] != kNoUnit) indexes_of_unit[unit_of_[index]].push_back(index);
        for (const auto& unit : indexes_of_unit) guard(unit.first, [&] { search_unit(unit.first, unit.second); });
        return finish();
    }

private:
    // A line, and the inlined call that it belongs to. A call's own place is its call site.
    struct Place {
        i32 file = -1, line = 0, call = -1;
    };
    struct Call {
        i32 name;
        Place site;
    };

    template <class Work>
    void guard(u64 unit_offset, Work work) {
        try {
            work();
        } catch (const Malformed& error) {
            answer_.damage.push_back({unit_offset, error.what()});
        }
    }

    // Every unit that used a template or inline function may claim its code; the linker kept the first one's.
    void claim(Range range, u64 unit_offset) {
        query_.wanted.each_in(range, budget_, [&](size_t index) { unit_of_[index] = std::min(unit_of_[index], unit_offset); });
    }

    void claim_by_address_table() {
        Cursor section = query_.sections.read(&Sections::aranges);
        try {
            while (!section.at_end()) {
                u64 start = section.position();
                Encoding encoding;
                Cursor set = read_contribution(section, encoding);
                if (set.read<u16>() != 2) return;
                u64 unit_offset = set.read_sized(encoding.offset_size);
                if (unit_offset >= query_.sections.info.size) continue;
                unsigned size = read_address_size(set);
                set.skip(1);  // Segment selector size.
                set.skip((start - set.position()) % (2 * size));
                while (set.remaining() >= 2 * size) {
                    u64 address = set.read_sized(size);
                    claim({address, address + set.read_sized(size)}, unit_offset);
                }
                file_.known_offsets.push_back(unit_offset);
            }
        } catch (const Malformed&) {
            // The table is only a short cut: the units that it no longer lists give their own ranges.
        }
    }

    void claim_by_unit_ranges() {
        std::vector<Range> ranges;
        for (u64 offset : file_.unit_offsets()) {
            if (std::binary_search(file_.known_offsets.begin(), file_.known_offsets.end(), offset)) continue;
            guard(offset, [&] {
                Unit unit(file_, offset);
                read_ranges(unit, unit.root, ranges);
                for (Range range : ranges) claim(range, offset);
                if (!unit.root.low_pc && !unit.root.ranges) claim_by_lines(unit);
            });
        }
    }

    // The objects that `perf inject --jit` writes say where their code is only in the line table.
    void claim_by_lines(const Unit& unit) {
        if (unit.root.tag != tag::compile_unit || !has_lines(unit)) return;
        LineTable table(unit);
        if (table.empty()) return;
        budget_.spend(unit_of_.size());
        std::vector<SourceLine> found = table.find(query_.wanted);
        for (size_t index = 0; index < found.size(); ++index)
            if (found[index].file != SourceLine::kNoFile && unit_of_[index] == kNoUnit) unit_of_[index] = unit.offset;
    }

    bool has_lines(const Unit& unit) const { return unit.root.stmt_list && !query_.sections.line.empty(); }

    void search_unit(u64 offset, const std::vector<size_t>& indexes) {
        Unit unit(file_, offset);
        std::vector<u64> addresses;
        for (size_t index : indexes) addresses.push_back(query_.wanted.addresses[index]);
        Wanted wanted{{addresses.data(), addresses.size()}, query_.wanted.code_start};
        lines_.reset();
        file_ids_.clear();
        if (has_lines(unit)) {
            guard(unit.offset, [&] {
                std::vector<SourceLine> found = lines_.emplace(unit).find(wanted);
                for (size_t row = 0; row < found.size(); ++row) places_[indexes[row]] = place_of(found[row]);
            });
        }
        if (query_.with_inlines && !search_split_unit(unit, wanted, indexes)) search_inlines(unit, wanted, indexes);
    }

    bool search_split_unit(const Unit& skeleton, const Wanted& wanted, const std::vector<size_t>& indexes) {
        const RootEntry& root = skeleton.root;
        if (!root.dwo_name || !root.dwo_id) return false;
        auto sections = query_.open_split_unit({skeleton.string(root.dwo_name), skeleton.string(root.comp_dir), *root.dwo_id});
        if (!sections) return false;
        File file(*sections, budget_);
        for (u64 offset : file.unit_offsets()) {
            Unit unit(file, offset);
            if (unit.root.dwo_id != root.dwo_id) continue;
            unit.skeleton = &skeleton;
            search_inlines(unit, wanted, indexes);
            return true;
        }
        answer_.stale_split_units.push_back(*root.dwo_id);
        return false;
    }

    void search_inlines(Unit& unit, const Wanted& wanted, const std::vector<size_t>& indexes) {
        Inlines found = find_inlines(unit, wanted);
        std::vector<i32> kept(found.calls.size(), kUnset);
        for (i32 call : found.innermost)
            for (; call >= 0 && kept[call] == kUnset; call = found.calls[call].caller) kept[call] = -1;
        // Callers come before the calls inlined into them.
        for (size_t index = 0; index < kept.size(); ++index) {
            if (kept[index] == kUnset) continue;
            const InlinedCall& call = found.calls[index];
            Place site = place_of(call.site);
            site.call = call.caller < 0 ? -1 : kept[call.caller];
            kept[index] = static_cast<i32>(calls_.size());
            calls_.push_back({names_.intern(function_name(unit, call.offset), budget_), site});
        }
        for (size_t row = 0; row < indexes.size(); ++row)
            if (found.innermost[row] >= 0) places_[indexes[row]].call = kept[found.innermost[row]];
    }

    Place place_of(SourceLine source) {
        if (!lines_ || source.file >= lines_->file_count()) return {};
        file_ids_.resize(lines_->file_count(), kUnset);
        i32& file = file_ids_[source.file];
        if (file == kUnset) file = files_.intern(lines_->path(source.file), budget_);
        return {file, file < 0 || source.line > INT32_MAX ? 0 : static_cast<i32>(source.line)};
    }

    Answer finish() {
        answer_.starts.push_back(0);
        for (Place place : places_) {
            for (;; place = calls_[place.call].site) {
                answer_.name.push_back(place.call < 0 ? -1 : calls_[place.call].name);
                answer_.file.push_back(place.file);
                answer_.line.push_back(place.line);
                if (place.call < 0) break;
            }
            answer_.starts.push_back(static_cast<i64>(answer_.name.size()));
        }
        answer_.names = names_.release();
        answer_.files = files_.release();
        return std::move(answer_);
    }

    const Query& query_;
    Budget budget_;
    File supplement_, file_;
    // For each wanted address.
    std::vector<u64> unit_of_;
    std::vector<Place> places_;
    std::vector<Call> calls_;
    StringIds names_, files_;
    // Of the unit being searched.
    std::optional<LineTable> lines_;
    std::vector<i32> file_ids_;
    Answer answer_;
};

}  // namespace

Answer look_up(const Query& query) { return Lookup(query).run(); }

}  // namespace offperf::dwarf
