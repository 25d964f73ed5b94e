#include "jaxlib/python/numpy_bridge.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jaxlib/pjrt/host_memory.h"
#include "jaxlib/python/copying.h"
#include "jaxlib/python/thread_state.h"

namespace javelin {
namespace {

constexpr const char* kViewCapsule = "javelin.view";

// The base of a NumPy view of an array.
struct ViewOwner {
  std::shared_ptr<const void> memory;
  size_t bytes;
};

// With this allocator, a kernel's result becomes an array's storage without a copy.
PyDataMem_Handler block_allocator = {
    "javelin",
    1,
    {nullptr, [](void*, size_t bytes) { return AllocateBlock(bytes); },
     [](void*, size_t count, size_t size) {
       void* block = AllocateBlock(count * size);
       return block ? std::memset(block, 0, count * size) : nullptr;
     },
     [](void*, void* old_block, size_t bytes) {
       void* block = AllocateBlock(bytes);
       if (block != nullptr && old_block != nullptr) {
         std::memcpy(block, old_block, std::min(bytes, BlockSize(old_block)));
         ReleaseBlock(old_block);
       }
       return block;
     },
     [](void*, void* block, size_t) { ReleaseBlock(block); }}};
py::handle block_allocator_capsule;

PyArrayObject* AsNumpy(py::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

py::object ViewOf(const Array& array, int flags) {
  auto owner = std::make_unique<ViewOwner>(HostMemoryOf(array), array.type->physical.host_bytes);
  py::object view = NumpyOver(owner->memory.get(), *array.type, flags);
  py::object base = Own(PyCapsule_New(owner.get(), kViewCapsule, [](PyObject* capsule) {
    delete static_cast<ViewOwner*>(PyCapsule_GetPointer(capsule, kViewCapsule));
  }));
  owner.release();
  if (PyArray_SetBaseObject(AsNumpy(view), base.release().ptr()) < 0) throw py::error_already_set();
  return view;
}

py::object View(py::handle object) { return ViewOf(AsArray(object), NPY_ARRAY_CARRAY_RO); }

// A view through which an array on the host may be changed. If anything else can see its memory,
// the array first gets a copy.
py::object PrivateView(py::handle object) {
  Array& array = AsArray(object);
  if (array.placement != nullptr) throw py::value_error("The array has a device of its own.");
  std::shared_ptr<const void> memory = HostMemoryOf(array);
  std::shared_ptr<Buffer>& buffer = array.shards.front();
  buffer.reset();
  const bool is_private = IsSoleOwner(memory);
  buffer = std::make_shared<Buffer>(memory);
  if (!is_private) {
    const size_t bytes = array.type->physical.host_bytes;
    const std::shared_ptr<void> copy = AllocateHostMemory(bytes);
    std::memcpy(copy.get(), memory.get(), bytes);
    buffer = std::make_shared<Buffer>(copy);
  }
  return ViewOf(array, NPY_ARRAY_CARRAY);
}

// The memory of a kernel's result, if it is the whole of an operand or of a fresh block.
std::shared_ptr<const void> TryShare(PyArrayObject* result, const ArrayType& type) {
  if (!IsStoredAs(result, type)) return nullptr;
  void* data = PyArray_DATA(result);
  PyArrayObject* root = result;
  while (PyArray_BASE(root) && PyArray_Check(PyArray_BASE(root)))
    root = AsNumpy(PyArray_BASE(root));
  if (PyObject* base = PyArray_BASE(root)) {
    if (!PyCapsule_IsValid(base, kViewCapsule)) return nullptr;
    auto* owner = static_cast<ViewOwner*>(PyCapsule_GetPointer(base, kViewCapsule));
    bool whole = owner->memory.get() == data && owner->bytes == type.physical.host_bytes;
    return whole ? owner->memory : nullptr;
  }
  bool whole = PyArray_HANDLER(root) == block_allocator_capsule.ptr() &&
               PyArray_DATA(root) == data && BlockSize(data) == type.physical.host_bytes;
  return whole ? ShareBlock(data) : nullptr;
}

py::object NumpyOfShape(py::handle value, const ArrayType& type) {
  py::object array = Own(PyArray_FromAny(value.ptr(), nullptr, 0, 0, 0, nullptr));
  std::span dimensions(PyArray_DIMS(AsNumpy(array)), PyArray_NDIM(AsNumpy(array)));
  if (!std::ranges::equal(dimensions, type.physical.dimensions)) {
    Raise(PyExc_RuntimeError, "Data of shape %R cannot fill an array of type %S.",
          array.attr("shape").ptr(), &type);
  }
  return array;
}

py::object Adopt(py::handle value, py::handle type_object, PyObject* placement) {
  ArrayType& type = AsArrayType(type_object);
  py::object owner = NumpyOfShape(value, type);
  PyArrayObject* result = AsNumpy(owner);
  std::shared_ptr<const void> memory = TryShare(result, type);
  if (!memory) memory = Copy(result, type);
  return MakeArray(type, std::make_shared<Buffer>(std::move(memory)), placement);
}

py::object SnapshotNumpy(py::handle object, bool weak_type) {
  PyArrayObject* source = AsNumpy(object);
  const Dtype* dtype = &FindDtype(reinterpret_cast<PyObject*>(PyArray_DESCR(source)));
  if (!CurrentContext().enable_x64) dtype = dtype->narrowed;
  py::object shape = Own(PyArray_IntTupleFromIntp(PyArray_NDIM(source), PyArray_DIMS(source)));
  py::object type = InternArrayType(shape, *dtype, weak_type);
  return MakeArray(AsArrayType(type),
                   std::make_shared<Buffer>(CopyForeign(source, AsArrayType(type))),
                   CurrentDefaultPlacement().placement);
}

template <int kNumpyType, typename T>
py::object SnapshotScalar(T value, bool weak_type = true) {
  static PyObject* type = nullptr;
  if (type == nullptr) {
    py::object dtype = Own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(kNumpyType)));
    type = InternArrayType(py::tuple(), FindDtype(dtype), weak_type).release().ptr();
  }
  std::shared_ptr<void> memory = AllocateHostMemory(sizeof value);
  std::memcpy(memory.get(), &value, sizeof value);
  return MakeArray(AsArrayType(type), std::make_shared<Buffer>(std::move(memory)),
                   CurrentDefaultPlacement().placement);
}

py::object SnapshotInteger(PyObject* object, bool wide) {
  int overflow;
  int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow || (!wide && !std::in_range<int32_t>(value))) {
    Raise(PyExc_OverflowError, "Python int %R too large to convert to %s.", object,
          wide ? "int64" : "int32. Give it a dtype that holds it, or set jax_enable_x64");
  }
  return wide ? SnapshotScalar<NPY_INT64>(value) : SnapshotScalar<NPY_INT32, int32_t>(value);
}

py::object Snapshot(py::handle value) {
  py::object array = TrySnapshot(value);
  return array ? array : py::none();
}

// A copy of `value`, cast to the dtype of `type`.
py::object CopyAs(py::handle value, py::handle type_object) {
  ArrayType& type = AsArrayType(type_object);
  py::object source = NumpyOfShape(value, type);
  return MakeArray(type, std::make_shared<Buffer>(CopyForeign(AsNumpy(source), type)),
                   CurrentDefaultPlacement().placement);
}

py::object RunKernelFromPython(py::handle kernel, py::handle operands, py::handle params,
                               py::handle types) {
  std::vector<py::object> items;
  for (py::handle operand : operands) items.push_back(Borrow(operand));
  return RunKernel(kernel, items, params, types);
}

}  // namespace

py::object TrySnapshot(py::handle value) {
  PyObject* object = value.ptr();
  if (PyArray_Check(object)) {
    // Converting a masked array would silently drop its mask.
    if (!PyArray_CheckExact(object) && py::hasattr(value, "_mask")) return {};
    return SnapshotNumpy(value, false);
  }
  if (PyArray_IsScalar(object, Generic)) {
    return SnapshotNumpy(Own(PyArray_FromScalar(object, nullptr)), false);
  }
  if (PyBool_Check(object)) return SnapshotScalar<NPY_BOOL>(object == Py_True, false);
  bool wide = CurrentContext().enable_x64;
  if (PyLong_Check(object)) return SnapshotInteger(object, wide);
  if (PyFloat_Check(object)) {
    double number = PyFloat_AS_DOUBLE(object);
    return wide ? SnapshotScalar<NPY_FLOAT64>(number) : SnapshotScalar<NPY_FLOAT32, float>(number);
  }
  if (PyComplex_Check(object)) {
    return SnapshotNumpy(Own(PyArray_FromAny(object, nullptr, 0, 0, 0, nullptr)), true);
  }
  return {};
}

py::object RunKernel(py::handle kernel, std::span<const py::object> operands, py::handle params,
                     py::handle types) {
  KernelPlacement where;
  for (const py::object& operand : operands) where.AddOperand(AsArray(operand).placement);
  PyObject* placement;
  if (!where.Finish(placement)) return py::none();
  py::tuple views(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    PyTuple_SET_ITEM(views.ptr(), i, View(operands[i]).release().ptr());
  }
  // A context can be entered by one caller at a time, and copying it costs little.
  py::object context = Own(PyContext_Copy(hooks.kernel_context.ptr()));
  if (PyContext_Enter(context.ptr()) < 0) throw py::error_already_set();
  WorkInFlight work;  // NumPy's products have an OpenBLAS of their own.
  PyObject* returned = CallPython(kernel, views, params);
  PyContext_Exit(context.ptr());
  if (returned == nullptr && PyErr_ExceptionMatches(PyExc_MemoryError)) {
    py::error_already_set error;
    if (!error.matches(out_of_memory_class)) {
      Raise(out_of_memory_class, "RESOURCE_EXHAUSTED: Out of memory. %S", error.value().ptr());
    }
    throw error;
  }
  py::object results = Own(returned);

  if (!PyList_Check(types.ptr())) return Adopt(results, types, placement);
  py::list arrays;
  for (py::handle type : types)
    arrays.append(Adopt(results[py::int_(arrays.size())], type, placement));
  return arrays;
}

void BindNumpyBridge(py::module_& module) {
  block_allocator_capsule = Own(PyCapsule_New(&block_allocator, "mem_handler", nullptr)).release();
  module.def("use_block_allocator",
             [] { Own(PyDataMem_SetHandler(block_allocator_capsule.ptr())); });
  AddFastFunction<Snapshot>(module, "snapshot");
  AddFastFunction<CopyAs>(module, "copy_as");
  AddFastFunction<View>(module, "view");
  AddFastFunction<PrivateView>(module, "private_view");
  AddFastFunction<RunKernelFromPython>(module, "run_kernel");
}

}  // namespace javelin
