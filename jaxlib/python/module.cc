// The extension module `_javelin.native`.

#include <map>
#include <string>

#include "jaxlib/python/module.h"

#include "jaxlib/python/operators.h"

namespace javelin {
namespace {

void InstallHooks(const py::kwargs& given) {
  const std::map<std::string, py::handle*> slots = {{"array_type_class", &hooks.array_type_class},
                                                    {"describe_dtype", &hooks.describe_dtype},
                                                    {"default_placement", &hooks.default_placement},
                                                    {"gather", &hooks.gather},
                                                    {"move", &hooks.move},
                                                    {"run_callback", &hooks.run_callback},
                                                    {"kernel_context", &hooks.kernel_context},
                                                    {"ref_class", &hooks.ref_class},
                                                    {"resolve_context", &hooks.resolve_context},
                                                    {"root_trace", &hooks.root_trace}};
  for (auto [name, value] : given) *slots.at(name.cast<std::string>()) = value.inc_ref();
}

// Eager kernels need the GIL to finish, so no wait for them or for the fork may hold it.
void GuardForks() {
  WaitForForksThrough([](void (*wait)()) { PyGILState_Check() ? WithoutGil(wait) : wait(); });
  py::module_::import("os").attr("register_at_fork")(
      py::arg("before") = py::cpp_function([] { WithoutGil(BeforeFork); }),
      py::arg("after_in_parent") = py::cpp_function(AfterForkInParent),
      py::arg("after_in_child") = py::cpp_function(AfterForkInChild));
}

}  // namespace

PYBIND11_MODULE(native, module) {
  if (PyArray_ImportNumPyAPI() < 0) throw py::error_already_set();
  Py_AtExit(PrepareForExit);
  GuardForks();
  KeepFrameBlocks();
  module.def("install_hooks", InstallHooks);
  BindFloat8(module);
  BindThreadState(module);
  BindPyTree(module);
  BindArrayType(module);
  BindArray(module);
  BindNumpyBridge(module);
  BindOperators(module);
  BindRuntime(module);
  BindCallback(module);
  BindLoopExits(module);
  BindDLPack(module);
  BindSchedule(module);
  BindPlan(module);
  BindFunction(module);
  BindRepeatedCalls(module);
  BindKernels(module);
}

}  // namespace javelin
