// Finding the entries of caches that no lookup can reach any more.
//
// A lookup needs an entry's anchors: its owner, and the objects in its key that are equal only to
// themselves. A weak reference cannot tell when those are gone, since the cached value may refer to
// them, as the trace of a method does through a callback. So this does what Python's collector
// does, but follows an entry's references only once its anchors are known to be alive.

#pragma once

#include <vector>

#include "jaxlib/python/module.h"

namespace javelin {

// The anchors in `key`, also within tuples, bound methods and the data of pytree structures.
std::vector<py::object> AnchorsOf(py::handle key);

void BindReachability(py::module_& module);

}  // namespace javelin
