#include "common/python.hpp"

namespace offperf {
void bind_columns(nb::module_&);
void bind_dwarf(nb::module_&);
void bind_intel_pt(nb::module_&);
void bind_missing_pages(nb::module_&);
void bind_records(nb::module_&);
void bind_scheduling(nb::module_&);
void bind_spe(nb::module_&);
void bind_stacks(nb::module_&);
void bind_calltree(nb::module_&);
void bind_symbols(nb::module_&);
void bind_unwind(nb::module_&);
}  // namespace offperf

NB_MODULE(_native, module) {
    using namespace offperf;
    // Profiles that are still open at exit are left to the system on purpose.
    nb::set_leak_warnings(false);
    nb::object malformed = nb::steal(PyErr_NewException("offperf._native.MalformedError", PyExc_ValueError, nullptr));
    module.attr("MalformedError") = malformed;
    nb::register_exception_translator(
        [](const std::exception_ptr& thrown, void* type) {
            try {
                std::rethrow_exception(thrown);
            } catch (const Malformed& error) {
                PyErr_SetObject(static_cast<PyObject*>(type), nb::make_tuple(error.what(), error.offset).ptr());
            } catch (const std::length_error& limit) {
                nb::object error = nb::module_::import_("offperf.model.errors").attr("beyond_limit")(limit.what());
                PyErr_SetObject(error.type().ptr(), error.ptr());
            }
        },
        malformed.ptr());

    bind_columns(module);
    bind_dwarf(module);
    bind_intel_pt(module);
    bind_missing_pages(module);
    bind_records(module);
    bind_scheduling(module);
    bind_spe(module);
    bind_stacks(module);
    bind_calltree(module);
    bind_symbols(module);
    bind_unwind(module);
}
