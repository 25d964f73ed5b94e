// What each thread carries: its current trace, its configuration and its place in the user's code.

#pragma once

#include "jaxlib/python/bindings.h"

namespace javelin {

// The native view of a `config.Context`. Those are interned for good, so pointers stay valid.
struct Context {
  PyObject* record = nullptr;
  // One object for all contexts that trace alike.
  PyObject* cache_key = nullptr;
  bool enable_x64 = false;
  bool fast_paths = false;
};

const Context& CurrentContext();

// Whether no transformation is active, and native code may bypass Python.
bool FastPathsApply();

}  // namespace javelin
