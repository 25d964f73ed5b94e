// What the extensions share.
//
// Hot entry points are written on the CPython API, and the rest with pybind11.

#pragma once

#include <pybind11/pybind11.h>

#include <type_traits>

#include "jaxlib/cpu/exit.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL javelin_numpy_api
#ifndef JAVELIN_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <structmember.h>

namespace javelin {

namespace py = pybind11;

// Takes ownership of a CPython call's result, or throws the error that a null stands for.
inline py::object Own(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline py::object Borrow(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

template <typename... Arguments>
[[noreturn]] void Raise(PyObject* type, const char* format, Arguments... arguments) {
  PyErr_Format(type, format, arguments...);
  throw py::error_already_set();
}

// Runs the body of a CPython entry point, so that no C++ exception crosses into the interpreter.
template <typename Body>
PyObject* Guarded(Body body) {
  try {
    return body().release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (...) {
    py::detail::try_translate_exceptions();
  }
  return nullptr;
}

inline PyObject* CallPython(py::handle callable, py::handle args, py::handle kwargs = {}) {
  return PyObject_Call(callable.ptr(), args.ptr(), kwargs.ptr());
}

// Runs `body` without the GIL.
template <typename Body>
void WithoutGil(Body body) {
  std::exception_ptr error;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  PyEval_RestoreThread(thread);
  if (error) std::rethrow_exception(error);
}

template <typename Function>
void* Slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

inline PyTypeObject* AddType(py::module_& module, PyType_Spec& spec, PyTypeObject* base = nullptr) {
  py::object type = Own(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base)));
  module.attr(type.attr("__name__")) = type;
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

// Shows the garbage collector what a class of pybind11's holds, through its method `Traverse`.
template <typename T>
void MakeCollectable(PyHeapTypeObject* heap) {
  heap->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
  heap->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!py::detail::is_holder_constructed(self)) return 0;
    return py::cast<const T&>(self).Traverse(visit, arg);
  };
}

// The end of a heap type's deallocator.
inline void FreeInstance(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

// Exposes `py::object function(py::handle...)` as a Python function with positional arguments.
template <auto function>
struct FastFunction;

template <typename... Handles, py::object (*function)(Handles...)>
struct FastFunction<function> {
  static PyObject* Call(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
    return Guarded([&] {
      if (count != sizeof...(Handles)) {
        Raise(PyExc_TypeError, "expected %zu arguments, got %zd", sizeof...(Handles), count);
      }
      return [&]<size_t... i>(std::index_sequence<i...>) {
        return function(arguments[i]...);
      }(std::index_sequence_for<Handles...>());
    });
  }
};

template <auto function>
void AddFastFunction(py::module_& module, const char* name) {
  static PyMethodDef definition{
      name, reinterpret_cast<PyCFunction>(Slot(FastFunction<function>::Call)), METH_FASTCALL};
  module.attr(name) = Own(PyCFunction_NewEx(&definition, nullptr, module.attr("__name__").ptr()));
}

}  // namespace javelin
