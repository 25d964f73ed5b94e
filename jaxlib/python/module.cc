// The extension module `_javelin.native`.

#define JAVELIN_IMPORTS_NUMPY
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

}  // namespace

PYBIND11_MODULE(native, module) {
  if (PyArray_ImportNumPyAPI() < 0) throw py::error_already_set();
  Py_AtExit(PrepareForExit);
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
  BindDLPack(module);
  BindPlan(module);
  BindFunction(module);
  BindKernels(module);
}

}  // namespace javelin
