#include "calltree/loops.hpp"
#include "calltree/row_tree.hpp"
#include "common/python.hpp"

namespace offperf {
namespace {

// `object` is an offperf.model.call_tree.CallTree.
TreeView tree_of(nb::handle object) {
    return {borrow_span<i32>(object.attr("parent")), borrow_span<i32>(object.attr("frame"))};
}

template <class Pass>
nb::object mapped_by(Pass&& pass) {
    MappedTree mapped = without_gil(pass);
    return to_tuple(mapped.tree.parent, mapped.tree.frame, mapped.nodes);
}

template <class T, class Pass>
auto column_pass(Pass pass) {
    return [pass](nb::handle object, InArray<T> values) {
        TreeView tree = tree_of(object);
        return to_numpy(without_gil([&] { return pass(tree, span_of(values)); }));
    };
}

// Path i is frames[starts[i]:starts[i + 1]], innermost first, and goes under the node callers[i].
nb::object add_paths(TreeBuilder& tree, InArray<i32> callers, InArray<i64> starts, InArray<i32> frames) {
    Column<i32> nodes(callers.size());
    without_gil([&] {
        for (size_t row = 0; row < nodes.size(); ++row) {
            nodes[row] = callers(row);
            for (i64 at = span_of(starts).at(row + 1); at-- > starts(row);) nodes[row] = tree.child(nodes[row], span_of(frames).at(at));
        }
    });
    return to_numpy(std::move(nodes));
}

void bind_passes(nb::module_& module) {
    module.def("replace_frames", [](nb::handle object, InArray<i32> first, InArray<i32> count, InArray<u8> is_root,
                                    InArray<i32> repeat_key) {
        FrameRuns runs{span_of(first), span_of(count), span_of(is_root), span_of(repeat_key)};
        return mapped_by([&, tree = tree_of(object)] { return replace_frames(tree, runs); });
    });
    module.def("copy_stacks", [](nb::handle object, InArray<i32> leaves, InArray<i32> roots) {
        return mapped_by([&, tree = tree_of(object)] { return copy_stacks(tree, span_of(leaves), span_of(roots)); });
    });
    module.def("limit_depth", [](nb::handle object, InArray<i32> leaves, InArray<u8> kinds, u32 limit) {
        return mapped_by([&, tree = tree_of(object)] { return limit_depth(tree, span_of(leaves), span_of(kinds), limit); });
    });
    module.def("nearest_marked", column_pass<u8>(nearest_marked));
    module.def("sum_from_roots", column_pass<u64>(sum_from_roots));
    module.def("sum_from_leaves", column_pass<u64>(sum_from_leaves));
    module.def("flatten", [](nb::handle object, InArray<i32> leaves, bool outermost_first) {
        TreeView tree = tree_of(object);
        FlatStacks flat = without_gil([&] { return flatten(tree, span_of(leaves), outermost_first); });
        return to_tuple(flat.starts, flat.frames);
    });
}

}  // namespace

void bind_calltree(nb::module_& module) {
    bind_passes(module);
    nb::class_<TreeBuilder>(module, "TreeBuilder")
        .def(nb::init<>())
        .def("add_paths", add_paths)
        .def("rows_from", [](const TreeBuilder& tree, size_t first) {
            return nb::make_tuple(copy_from(tree.parent, first), copy_from(tree.frame, first));
        });
    nb::class_<RowTree>(module, "RowTree")
        .def("__init__",
             [](RowTree* self, nb::handle object, InArray<i32> stack, InArray<i32> context, InArray<i32> own_key,
                InArray<i32> key_of_frame, InArray<i32> kind_of_frame) {
                 TreeView tree = tree_of(object);
                 Items items{span_of(stack), span_of(context), span_of(own_key)};
                 without_gil([&] { new (self) RowTree(tree, items, span_of(key_of_frame), span_of(kind_of_frame)); });
             })
        .def("take_facts",
             [](RowTree& self) {
                 RowFacts facts = self.take_facts();
                 return to_tuple(facts.of_item, facts.first_item, facts.first_node, facts.height, facts.depth);
             })
        .def("credit",
             [](const RowTree& self, InArray<u64> amounts) {
                 return to_numpy(without_gil([&] { return self.credit(span_of(amounts)); }));
             })
        .def("weigh",
             [](RowTree& self, InArray<u64> period, InArray<u64> count, InArray<i32> label_of_frame) {
                 without_gil([&] { self.weigh(span_of(period), span_of(count), span_of(label_of_frame)); });
             })
        .def("grow", [](const RowTree& self, InArray<i32> rows, bool outermost_first, u64 min_period, double min_share,
                        bool rooted) {
            GraphRequest request{span_of(rows), outermost_first, min_period, min_share, rooted};
            Graphs graphs = without_gil([&] { return self.grow(request); });
            return to_tuple(graphs.parent, graphs.period, graphs.count, graphs.own_period, graphs.own_count,
                            graphs.frame_starts, graphs.frames);
        });
    module.def("fold_loops", [](InArray<i64> starts, InArray<i32> branch, InArray<u64> cycles) {
        FoldedLoops folded = without_gil([&] { return fold_loops(span_of(starts), span_of(branch), span_of(cycles)); });
        return to_tuple(folded.is_kept, folded.rounds, folded.round_cycles);
    });
}

}  // namespace offperf
