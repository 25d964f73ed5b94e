#include "jaxlib/python/sharing.h"

#include <algorithm>

#include "jaxlib/python/array.h"
#include "jaxlib/python/pytree.h"

namespace javelin {
namespace {

py::handle current_trace;

bool IsEager() { return current_trace().is(hooks.root_trace); }

bool IsLiveArray(py::handle object) {
  const Array* array = TryArray(object);
  return array != nullptr && !array->shards.empty();
}

py::object SecondArray(py::handle object) {
  const Array& array = AsArray(object);
  return MakeArray(*array.type, *array.shard_type, array.shards, array.placement);
}

py::object UnsharedLeaves(py::handle tree) {
  PyTreeDef structure;
  std::vector<py::object> leaves;
  try {
    structure.Flatten(tree, leaves);
  } catch (py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return Borrow(tree);  // It is no pytree, as a dict is whose keys have no order.
  }
  // A leaf is held by its container and by `leaves`. For a custom node that count is not known.
  const bool has_custom_node =
      std::ranges::count(structure.nodes(), PyTreeDef::Kind::kCustom, &PyTreeDef::Node::kind) > 0;
  bool changed = false;
  for (py::object& leaf : leaves) {
    if (!IsLiveArray(leaf) || (leaf.ref_count() <= 2 && !has_custom_node)) continue;
    leaf = SecondArray(leaf);
    changed = true;
  }
  return changed ? structure.Unflatten(std::move(leaves)) : Borrow(tree);
}

// The result of a call, with a new array in the place of each that anything else holds too. The
// caller must hold `result` only as the argument. `copy=False` among `keywords` asks for no such
// array, and a container that others hold is the user's own.
py::object Unshared(py::handle result, py::handle keywords) {
  const bool is_shared = result.ref_count() > 1;
  if (!TryArray(result)) {
    const bool is_array = PyObject_TypeCheck(result.ptr(), array_base_class);
    return is_shared || is_array || !IsEager() ? Borrow(result) : UnsharedLeaves(result);
  }
  if (!is_shared || !IsLiveArray(result) || !IsEager()) return Borrow(result);
  const bool wants_same = PyDict_GetItemString(keywords.ptr(), "copy") == Py_False;
  return wants_same ? Borrow(result) : SecondArray(result);
}

// Equal for arrays of one type and placement on the same storage, while any of them is alive.
py::object StorageKey(py::handle object) {
  const Array& array = AsArray(object);
  std::vector<const void*> addresses{array.type, array.placement};
  for (const auto& buffer : array.shards) addresses.push_back(buffer.get());
  return py::bytes(reinterpret_cast<const char*>(addresses.data()),
                   addresses.size() * sizeof(void*));
}

// Refers to an array of one shard for as long as any array or program holds its storage.
class WeakStorage {
 public:
  explicit WeakStorage(py::handle array)
      : type_(array.attr("aval")),
        placement_(array.attr("_placement")),
        buffer_(ShardsOf(AsArray(array)).front()) {
    if (AsArray(array).shards.size() != 1) throw py::value_error("The array has several shards.");
  }

  py::object Get() const {
    std::shared_ptr<Buffer> buffer = buffer_.lock();
    if (!buffer) return py::none();
    return MakeArray(AsArrayType(type_), std::move(buffer), NullIfNone(placement_));
  }

 private:
  py::object type_, placement_;
  std::weak_ptr<Buffer> buffer_;
};

}  // namespace

void BindSharing(py::module_& module) {
  current_trace = py::object(module.attr("current_trace")).release();
  AddFastFunction<Unshared>(module, "unshared");
  AddFastFunction<StorageKey>(module, "storage_key");
  py::class_<WeakStorage>(module, "WeakStorage", py::module_local())
      .def(py::init<py::handle>())
      .def("array", &WeakStorage::Get);
}

}  // namespace javelin
