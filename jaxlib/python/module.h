// What the files of `_javelin.native` share.

#pragma once

#include "jaxlib/python/bindings.h"

namespace javelin {

// Python objects that the `jax` package installs as it is imported. They are never released.
struct Hooks {
  py::handle array_type_class;   // The subclass of ArrayTypeBase to instantiate.
  py::handle default_placement;  // Context -> (Placement or None, whether kernels apply).
  py::handle describe_dtype;     // dtype -> DtypeDescription.
  py::handle gather;             // An array in shards -> the whole of it, on the host.
  py::handle kernel_context;     // The contextvars.Context in which eager kernels run.
  py::handle move;               // (array, Placement) -> the array, there.
  py::handle ref_class;
  py::handle resolve_context;  // A thread's overrides -> Context.
  py::handle root_trace;
  py::handle run_callback;
};
inline Hooks hooks;

// Both a JaxRuntimeError, as when XLA runs out of memory, and a MemoryError.
inline PyObject* out_of_memory_class;

void BindArray(py::module_& module);
void BindArrayType(py::module_& module);
void BindCallback(py::module_& module);
void BindDLPack(py::module_& module);
void KeepFrameBlocks();
void BindFloat8(py::module_& module);
void BindFunction(py::module_& module);
void BindKernels(py::module_& module);
void BindLoopExits(py::module_& module);
void BindNumpyBridge(py::module_& module);
void BindPlan(py::module_& module);
void BindPyTree(py::module_& module);
void BindRepeatedCalls(py::module_& module);
void BindRuntime(py::module_& module);
void BindSchedule(py::module_& module);
void BindThreadState(py::module_& module);

}  // namespace javelin
