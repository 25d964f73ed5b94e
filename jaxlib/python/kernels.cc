// The submodule `_javelin.kernels`: the CPU kernels, on NumPy arrays and as custom calls.

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "jaxlib/cpu/blas.h"
#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"
#include "jaxlib/python/module.h"

namespace javelin {
namespace {

XLA_FFI_DataType ElementType(const py::dtype& dtype) {
  static const std::map<std::pair<char, int>, XLA_FFI_DataType> kTypes = {
      {{'b', 1}, XLA_FFI_DataType_PRED}, {{'i', 1}, XLA_FFI_DataType_S8},
      {{'i', 2}, XLA_FFI_DataType_S16},  {{'i', 4}, XLA_FFI_DataType_S32},
      {{'i', 8}, XLA_FFI_DataType_S64},  {{'u', 1}, XLA_FFI_DataType_U8},
      {{'u', 2}, XLA_FFI_DataType_U16},  {{'u', 4}, XLA_FFI_DataType_U32},
      {{'u', 8}, XLA_FFI_DataType_U64},  {{'f', 2}, XLA_FFI_DataType_F16},
      {{'V', 2}, XLA_FFI_DataType_BF16}, {{'f', 4}, XLA_FFI_DataType_F32},
      {{'f', 8}, XLA_FFI_DataType_F64},  {{'c', 8}, XLA_FFI_DataType_C64},
      {{'c', 16}, XLA_FFI_DataType_C128}};
  auto found = kTypes.find({dtype.kind(), dtype.itemsize()});
  if (found == kTypes.end())
    throw py::type_error("Kernels take no dtype of under 16 bits but bool, int8 and uint8.");
  return found->second;
}

using Arrays = std::vector<py::array>;

std::vector<Tensor> AsTensors(const Arrays& arrays, bool with_data) {
  std::vector<Tensor> tensors;
  tensors.reserve(arrays.size());
  for (const py::array& array : arrays) {
    if (with_data && !(array.flags() & py::array::c_style))
      throw py::value_error("A kernel needs contiguous arrays.");
    tensors.push_back({with_data ? const_cast<void*>(array.data()) : nullptr,
                       ElementType(array.dtype()),
                       {array.shape(), static_cast<size_t>(array.ndim())},
                       array.nbytes()});
  }
  return tensors;
}

void RunCpuKernel(std::string_view name, const Arrays& operands, const Arrays& results,
                  const std::vector<int64_t>& options) {
  const Call call{AsTensors(operands, true), AsTensors(results, true), options};
  try {
    WithoutGil([&] { Kernel::Named(name).Run(call); });
  } catch (const OutOfMemory& error) {
    Raise(PyExc_MemoryError, "%s", error.what());
  }
}

int64_t WorkspaceBytes(std::string_view name, const Arrays& operands, const Arrays& results,
                       const std::vector<int64_t>& options) {
  int64_t bytes = 0;
  Kernel::Named(name).Run({AsTensors(operands, false), AsTensors(results, false), options, &bytes});
  return bytes;
}

py::dict CustomCalls() {
  py::dict handlers;
  for (const auto& [name, kernel] : Kernel::All())
    handlers[py::str("javelin_" + name)] = py::capsule(Slot(Kernel::Handler()));
  return handlers;
}

}  // namespace

void BindKernels(py::module_& parent) {
  py::module_ module = parent.def_submodule("kernels");
  module.def("set_memory_limit", SetMemoryLimit);
  module.def("set_blas_path", SetBlasPath);
  module.def("set_thread_limit", SetThreadLimit);
  module.def("run", RunCpuKernel);
  module.def("workspace_bytes", WorkspaceBytes);
  module.def("cpu_custom_calls", CustomCalls);
}

}  // namespace javelin
