#include "dwarf/inlines.hpp"

namespace offperf::dwarf {
namespace {

constexpr size_t kMaxNesting = 2048;
constexpr unsigned kMaxOriginLinks = 32;

void expect_padding(Cursor& cursor) {
    while (!cursor.at_end())
        if (cursor.read<u8>()) cursor.fail("entries follow the end of the unit's tree");
}

class Walk {
public:
    Walk(Unit& unit, const Wanted& wanted) : unit_(unit), wanted_(wanted), function_of_(wanted.size()) {
        found.innermost.assign(wanted.size(), -1);
    }

    Inlines found;

    bool done() const { return claimed_ == wanted_.size(); }
    bool jumped() const { return jumped_; }

    // With `may_jump`, passes over types and over functions that hold no wanted address.
    void run(bool may_jump) {
        Cursor cursor = unit_.children;
        unit_.file.budget.spend(cursor.remaining());
        std::vector<Scope> enclosing;
        Scope scope;
        while (!cursor.at_end() && (scope.within_wanted || !done())) {
            u64 offset = cursor.position();
            u64 code = cursor.read<u8>();
            if (code & 0x80) code = (code & 0x7f) | cursor.uleb() << 7;
            if (!code) {
                if (enclosing.empty()) return expect_padding(cursor);
                scope = enclosing.back();
                enclosing.pop_back();
                continue;
            }
            Abbreviation layout = unit_.abbreviations.find(code);
            bool is_function = layout.tag == tag::subprogram;
            bool is_call = layout.tag == tag::inlined_subroutine && scope.function;
            bool can_jump = may_jump && layout.has_sibling && layout.tag != tag::name_space && layout.tag != tag::module;
            Scope inner = is_function ? Scope{} : scope;
            if (is_call || (is_function && layout.has_code) || (can_jump && !inner.function)) {
                Entry entry = unit_.read_entry(cursor, layout);
                if (is_function) inner = enter_function(offset, entry);
                if (is_call) inner = enter_call(offset, entry, scope);
                if (can_jump && !inner.function && jump(cursor, entry.sibling)) continue;
            } else {
                unit_.skip_entry(cursor, layout);
            }
            if (!layout.has_children) continue;
            if (enclosing.size() == kMaxNesting) cursor.fail("entries are nested too deeply");
            enclosing.push_back(scope);
            inner.within_wanted = inner.function || scope.within_wanted;
            scope = inner;
        }
    }

private:
    struct Scope {
        // The entry of the function around, if it holds a wanted address.
        u64 function = 0;
        i32 call = -1;
        // Whether any function around does. Its calls may follow the description of a lambda, which holds none.
        bool within_wanted = false;
    };

    template <class Visit>
    void each_address(const Entry& entry, Visit visit) {
        read_ranges(unit_, entry, ranges_);
        for (Range range : ranges_) wanted_.each_in(range, unit_.file.budget, visit);
    }
    // Of functions folded into one, the first keeps the addresses.
    Scope enter_function(u64 offset, const Entry& entry) {
        Scope scope;
        each_address(entry, [&](size_t index) {
            if (function_of_[index]) return;
            function_of_[index] = scope.function = offset;
            ++claimed_;
        });
        return scope;
    }
    Scope enter_call(u64 offset, const Entry& entry, Scope outer) {
        auto call = static_cast<i32>(found.calls.size());
        u64 file = entry.call_file ? entry.call_file.number : SourceLine::kNoFile;
        found.calls.push_back({offset, {file, entry.call_line.number}, outer.call});
        each_address(entry, [&](size_t index) {
            if (function_of_[index] == outer.function) found.innermost[index] = call;
        });
        return {outer.function, call};
    }
    bool jump(Cursor& cursor, Value sibling) {
        auto [unit, target] = unit_.follow(sibling);
        if (unit != &unit_ || target < cursor.position() || target > cursor.end()) return false;
        cursor.seek(target);
        return jumped_ = true;
    }

    Unit& unit_;
    const Wanted& wanted_;
    std::vector<u64> function_of_;
    std::vector<Range> ranges_;
    size_t claimed_ = 0;
    bool jumped_ = false;
};

}  // namespace

Inlines find_inlines(Unit& unit, const Wanted& wanted) {
    Walk walk(unit, wanted);
    walk.run(true);
    // Lambdas, methods of local classes and nested functions are described inside what was jumped over.
    if (!walk.done() && walk.jumped()) walk.run(false);
    return std::move(walk.found);
}

std::string_view function_name(Unit& start, u64 offset) {
    std::string_view name;
    Unit* unit = &start;
    for (unsigned links = 0; unit && links < kMaxOriginLinks; ++links) {
        Entry entry = unit->entry_at(offset);
        if (std::string_view linkage = unit->string(entry.linkage_name); !linkage.empty()) return linkage;
        if (name.empty()) name = unit->string(entry.name);
        std::tie(unit, offset) = unit->follow(entry.origin);
    }
    return name;
}

}  // namespace offperf::dwarf
