#include "jaxlib/python/array.h"

#include "jaxlib/python/operators.h"

namespace javelin {
namespace {

Array& Self(PyObject* self) { return *reinterpret_cast<Array*>(self); }

void Deallocate(PyObject* self) {
  Array& array = Self(self);
  if (array.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  array.shards.~vector();
  Py_DECREF(array.type);
  Py_XDECREF(array.placement);
  FreeInstance(self);
}

// Returns an owner of its own, since another thread may delete the array during the wait.
std::shared_ptr<Buffer> AwaitBuffer(const Array& array) {
  std::shared_ptr<Buffer> buffer = BufferOf(array);
  if (buffer->host_data() == nullptr) WithoutGil([&] { buffer->Await(); });
  return buffer;
}

PyObject* BlockUntilReady(PyObject* self, PyObject*) {
  return Guarded([&] {
    AwaitBuffer(Self(self));
    return Borrow(self);
  });
}

PyObject* IsReady(PyObject* self, PyObject*) {
  return Guarded([&] { return py::bool_(BufferOf(Self(self))->IsReady()); });
}

PyObject* Delete(PyObject* self, PyObject*) {
  Self(self).shards.clear();
  Py_RETURN_NONE;
}

PyObject* IsDeleted(PyObject* self, PyObject*) {
  return PyBool_FromLong(Self(self).shards.empty());
}

PyObject* BufferPointer(PyObject* self, PyObject*) {
  return Guarded(
      [&] { return py::int_(reinterpret_cast<uintptr_t>(HostMemoryOf(Self(self)).get())); });
}

// Another array on the same storage.
py::object Alias(py::handle source, py::handle type_object, py::handle placement) {
  const Array& array = AsArray(source);
  ArrayType& type = AsArrayType(type_object);
  if (type.physical.element != array.type->physical.element ||
      type.physical.dimensions != array.type->physical.dimensions) {
    Raise(PyExc_TypeError, "%S is not stored like %S.", &type, array.type);
  }
  return MakeArray(type, BufferOf(array), placement.is_none() ? nullptr : placement.ptr());
}

}  // namespace

Array& AsArray(py::handle object) {
  if (Array* array = TryArray(object)) return *array;
  Raise(PyExc_TypeError, "Expected a concrete array, got %s.", Py_TYPE(object.ptr())->tp_name);
}

py::object MakeArray(ArrayType& type, std::shared_ptr<Buffer> buffer, PyObject* placement) {
  std::vector<std::shared_ptr<Buffer>> shards;
  shards.push_back(std::move(buffer));
  Array* array = PyObject_New(Array, array_class);
  py::object result = Own(reinterpret_cast<PyObject*>(array));
  Py_INCREF(&type);
  array->type = &type;
  array->placement = Py_XNewRef(placement);
  array->weak_references = nullptr;
  new (&array->shards) std::vector(std::move(shards));
  return result;
}

const std::shared_ptr<Buffer>& BufferOf(const Array& array) {
  if (array.shards.empty()) {
    Raise(PyExc_RuntimeError,
          "Array has been deleted with shape=%S. It was donated to a jitted function, or its "
          "`delete` method was called.",
          array.type);
  }
  return array.shards.front();
}

std::shared_ptr<const void> HostMemoryOf(const Array& array) {
  return AwaitBuffer(array)->OnHost(array.type->physical);
}

void BindArray(py::module_& module) {
  static PyType_Slot base_slots[] = {
      {Py_tp_doc, const_cast<char*>("An immutable array, or the tracer that stands for one.\n\n"
                                    "Make one with `jax.numpy.array` and its relatives.")},
      {}};
  static PyType_Spec base_spec{"jax.Array", sizeof(PyObject), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, base_slots};
  array_base_class = AddType(module, base_spec);

  static PyMemberDef members[] = {
      {"aval", T_OBJECT, offsetof(Array, type), READONLY},
      {"_placement", T_OBJECT, offsetof(Array, placement), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Array, weak_references), READONLY},
      {}};
  static PyMethodDef methods[] = {
      {"block_until_ready", BlockUntilReady, METH_NOARGS,
       "Waits until the contents are computed, and returns the array."},
      {"is_ready", IsReady, METH_NOARGS, "Whether the contents are computed."},
      {"delete", Delete, METH_NOARGS, "Frees the contents. The array cannot be used afterwards."},
      {"is_deleted", IsDeleted, METH_NOARGS, "Whether the array was deleted or donated."},
      {"unsafe_buffer_pointer", BufferPointer, METH_NOARGS, "The address of the contents."},
      {}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, Slot(Deallocate)}, {Py_tp_members, members},
                                {Py_tp_methods, methods},          {Py_nb_add, Slot(Add)},
                                {Py_nb_subtract, Slot(Subtract)},  {Py_nb_multiply, Slot(Multiply)},
                                {Py_nb_true_divide, Slot(Divide)}, {}};
  static PyType_Spec spec{"_javelin.native.ArrayImpl", sizeof(Array), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  array_class = AddType(module, spec, array_base_class);
  AddFastFunction<Alias>(module, "alias");
}

}  // namespace javelin
