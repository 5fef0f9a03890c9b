#include "calltree/rows.hpp"
#include "calltree/trees.hpp"
#include "common/python.hpp"

namespace offperf {
namespace {

// `object` is an offperf.analysis.report.call_graph.ChainItems.
Items items_of(nb::handle object) {
    Items items{borrow_span<i64>(object.attr("starts")),       borrow_span<i32>(object.attr("frames")),
                borrow_span<i32>(object.attr("key_of_frame")), borrow_span<i32>(object.attr("stack")),
                borrow_span<i32>(object.attr("context")),      borrow_span<i32>(object.attr("own_key")),
                borrow_span<u64>(object.attr("period")),       borrow_span<u64>(object.attr("samples"))};
    for (size_t size : {items.context.size, items.own_key.size, items.period.size, items.count.size})
        if (size != items.size()) throw std::invalid_argument("not a column of this table");
    return items;
}

template <class... Columns>
nb::object to_tuple(Columns&... columns) {
    return nb::make_tuple(to_numpy(std::move(columns))...);
}

}  // namespace

void bind_calltree(nb::module_& module) {
    module.def("credit_rows", [](nb::handle object, bool outermost_first, InArray<i32> event_of_item, size_t events) {
        Items items = items_of(object);
        Rows rows = without_gil([&] { return credit_rows(items, outermost_first, span_of(event_of_item), events); });
        return to_tuple(rows.of_item, rows.first_item, rows.first_position, rows.depth, rows.children);
    });
    nb::class_<StackTrie>(module, "StackTrie")
        .def("__init__",
             [](StackTrie* self, nb::handle object, InArray<i32> kind_of_frame, InArray<i32> label_of_frame) {
                 Items items = items_of(object);
                 without_gil([&] { new (self) StackTrie(items, span_of(kind_of_frame), span_of(label_of_frame)); });
             })
        .def("grow", [](StackTrie& self, InArray<i32> context, InArray<i32> key, bool outermost_first, u64 min_period,
                        double min_share, bool rooted) {
            TreeRequest request{span_of(context), span_of(key), outermost_first, min_period, min_share, rooted};
            Trees trees = without_gil([&] { return self.grow(request); });
            return to_tuple(trees.parent, trees.period, trees.count, trees.own_period, trees.own_count,
                            trees.frame_starts, trees.frames);
        });
}

}  // namespace offperf
