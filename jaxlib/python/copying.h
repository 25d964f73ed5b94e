// Copying the elements of a NumPy array into memory of our own.

#pragma once

#include <memory>

#include "jaxlib/python/array_type.h"

namespace javelin {

// A NumPy array over `data`, which it does not own.
py::object NumpyOver(const void* data, const ArrayType& type, int flags);

// Whether `source` is dense, and has the dtype that `type` is stored in.
bool IsStoredAs(PyArrayObject* source, const ArrayType& type);

// The elements of `source`, cast as NumPy casts them. It has the dimensions of `type`.
std::shared_ptr<const void> Copy(PyArrayObject* source, const ArrayType& type);

// The same for data from outside. Raises OverflowError if a 64-bit integer does not fit the dtype
// that it is narrowed to. Each true boolean becomes the byte 1, which compiled code relies on.
std::shared_ptr<const void> CopyForeign(PyArrayObject* source, const ArrayType& type);

}  // namespace javelin
