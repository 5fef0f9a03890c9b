#include "common/python.hpp"
#include "dwarf/lookup.hpp"

namespace offperf {
namespace {

using namespace dwarf;

// `source` is an offperf.objfile.dwarf_sections.DwarfSections.
std::optional<Sections> sections_of(nb::handle source) {
    if (source.is_none()) return std::nullopt;
    auto bytes = [&](const char* name) { return borrow_span<u8>(source.attr(name)); };
    return Sections{bytes("info"),     bytes("abbrev"), bytes("str"),     bytes("str_offsets"), bytes("line"),
                    bytes("line_str"), bytes("addr"),   bytes("aranges"), bytes("ranges"),      bytes("rnglists"),
                    nb::cast<bool>(source.attr("big_endian"))};
}

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

nb::list to_list(const std::vector<std::string>& texts) {
    nb::list list;
    for (const std::string& text : texts) list.append(to_bytes(text));
    return list;
}

nb::object look_up_source(nb::handle sections, nb::handle supplement, InArray<u64> addresses, u64 code_start,
                          bool with_inlines, nb::callable open_split_unit) {
    nb::object split_sections;
    auto open = [&](const SplitUnitName& name) {
        nb::gil_scoped_acquire acquired;
        split_sections = open_split_unit(to_bytes(name.path), to_bytes(name.directory), name.id);
        return sections_of(split_sections);
    };
    Query query{sections_of(sections).value(), sections_of(supplement), {span_of(addresses), code_start}, with_inlines, open};
    Answer answer = without_gil([&] { return look_up(query); });
    nb::list damage;
    for (const Damage& unit : answer.damage) damage.append(nb::make_tuple(unit.unit_offset, unit.cause.c_str()));
    return nb::make_tuple(to_numpy(answer.starts), to_numpy(answer.name), to_numpy(answer.file), to_numpy(answer.line),
                          to_list(answer.names), to_list(answer.files), damage, to_numpy(answer.stale_split_units));
}

}  // namespace

void bind_dwarf(nb::module_& module) {
    module.def("look_up_source", look_up_source, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace offperf
