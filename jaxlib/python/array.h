// `jax.Array`, the base of arrays and tracers, and `ArrayImpl`, an array that has contents.

#pragma once

#include <memory>
#include <vector>

#include "jaxlib/python/array_type.h"

namespace javelin {

struct Array {
  PyObject_HEAD ArrayType* type;
  // The sharding that the user committed it to. Null on the default device, uncommitted.
  PyObject* placement;
  PyObject* weak_references;
  // One for each device of this process that holds a part. Empty once the array is deleted.
  std::vector<std::shared_ptr<Buffer>> shards;
};

inline PyTypeObject* array_base_class;
inline PyTypeObject* array_class;

inline Array* TryArray(py::handle object) {
  return Py_IS_TYPE(object.ptr(), array_class) ? reinterpret_cast<Array*>(object.ptr()) : nullptr;
}

// Raises TypeError if `object` is not an ArrayImpl.
Array& AsArray(py::handle object);

py::object MakeArray(ArrayType& type, std::shared_ptr<Buffer> buffer, PyObject* placement);

// Raises RuntimeError if the array was deleted.
const std::shared_ptr<Buffer>& BufferOf(const Array& array);

// The array's contents, after waiting for them without the GIL.
std::shared_ptr<const void> HostMemoryOf(const Array& array);

}  // namespace javelin
