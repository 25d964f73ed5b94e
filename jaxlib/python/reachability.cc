#include "jaxlib/python/reachability.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "jaxlib/python/pytree.h"

namespace javelin {
namespace {

constexpr int kOldestGeneration = 2;
constexpr int kMostAttempts = 1000;

py::handle structure_class;

// Classes and modules lead to the whole heap. What they refer to counts as held from outside.
bool IsSearched(PyObject* object) {
  return PyObject_GC_IsTracked(object) && !PyType_Check(object) && !PyModule_Check(object);
}

// Calls `visit` on each reference that `object` holds, other than to a module's globals.
template <typename Visit>
void ForEachReferent(PyObject* object, Visit visit) {
  struct Walk {
    Visit& visit;
    PyObject *globals = nullptr, *builtins = nullptr;
  } walk{visit};
  if (PyFunction_Check(object)) {
    walk.globals = PyFunction_GET_GLOBALS(object);
    walk.builtins = reinterpret_cast<PyFunctionObject*>(object)->func_builtins;
  }
  visitproc step = [](PyObject* referent, void* argument) {
    Walk& walk = *static_cast<Walk*>(argument);
    if (referent != walk.globals && referent != walk.builtins && IsSearched(referent))
      walk.visit(referent);
    return 0;
  };
  Py_TYPE(object)->tp_traverse(object, step, &walk);
}

struct Entry {
  std::vector<py::object> anchors;
  // The objects through which the cache holds the key and the value, and which are its own.
  std::vector<PyObject*> parts;
};

// The objects that some entries lead to. No Python may run while it exists.
class Graph {
 public:
  explicit Graph(const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
      for (const py::object& anchor : entry.anchors) ++Add(anchor.ptr()).references_inside;
      for (PyObject* part : entry.parts) Add(part).is_part_of_entry = true;
    }
    Drain([&](PyObject* object) { ++Add(object).references_inside; });
  }

  bool IsHeldFromOutside(PyObject* object) const {
    const Node& node = nodes_.at(object);
    return !node.is_part_of_entry && Py_REFCNT(object) > node.references_inside;
  }

  bool IsAlive(PyObject* object) const { return nodes_.at(object).is_alive; }

  void MarkWhatIsHeldFromOutside() {
    for (const auto& [object, node] : nodes_) {
      if (IsHeldFromOutside(object)) MarkAlive(object);
    }
  }

  // Marks `root`, and all that it leads to without passing through an entry.
  void MarkAlive(PyObject* root) {
    Mark(root, nodes_.at(root));
    Drain([&](PyObject* object) {
      if (Node& node = nodes_.at(object); !node.is_part_of_entry) Mark(object, node);
    });
  }

 private:
  struct Node {
    Py_ssize_t references_inside = 0;
    bool is_part_of_entry = false;
    bool is_alive = false;
  };

  Node& Add(PyObject* object) {
    auto [found, is_new] = nodes_.try_emplace(object);
    if (is_new) pending_.push_back(object);
    return found->second;
  }

  void Mark(PyObject* object, Node& node) {
    if (!std::exchange(node.is_alive, true)) pending_.push_back(object);
  }

  // Most objects have a single reference. They share the fate of its holder, and need no node.
  template <typename Visit>
  void Drain(Visit visit_shared) {
    while (!pending_.empty()) {
      PyObject* object = pending_.back();
      pending_.pop_back();
      ForEachReferent(object, [&](PyObject* referent) {
        Py_REFCNT(referent) == 1 ? pending_.push_back(referent) : visit_shared(referent);
      });
    }
  }

  std::unordered_map<PyObject*, Node> nodes_;
  std::vector<PyObject*> pending_;
};

// `described` is a tuple: a weak reference to the owner or None, the key, and the value's holder.
Entry ReadEntry(py::handle described) {
  auto [owner, key, holder] = described.cast<std::tuple<py::object, py::object, py::object>>();
  Entry entry{AnchorsOf(key), {}};
  if (!owner.is_none()) {
    if (py::object held = owner(); IsSearched(held.ptr())) entry.anchors.push_back(held);
  }
  // An entry without anchors stays, so nothing is gained by searching it.
  if (entry.anchors.empty()) return entry;
  if (PyTuple_Check(key.ptr()) && IsSearched(key.ptr())) entry.parts.push_back(key.ptr());
  if (IsSearched(holder.ptr())) entry.parts.push_back(holder.ptr());
  return entry;
}

// The positions of the entries that have an anchor which only such entries keep alive.
std::vector<size_t> UnreachableEntries(const py::list& described) {
  std::vector<Entry> entries;
  for (py::handle item : described) entries.push_back(ReadEntry(item));
  Graph graph(entries);
  auto all_anchors = [&](const Entry& entry, bool (Graph::*test)(PyObject*) const) {
    return std::ranges::all_of(entry.anchors, [&](py::handle x) { return (graph.*test)(x.ptr()); });
  };
  auto is_plainly_reachable = [&](const Entry& entry) {
    return all_anchors(entry, &Graph::IsHeldFromOutside);
  };
  if (std::ranges::all_of(entries, is_plainly_reachable)) return {};

  graph.MarkWhatIsHeldFromOutside();
  std::vector<size_t> unreached(entries.size());
  std::iota(unreached.begin(), unreached.end(), 0);
  auto mark_if_reachable = [&](size_t i) {
    if (!all_anchors(entries[i], &Graph::IsAlive)) return false;
    for (PyObject* part : entries[i].parts) graph.MarkAlive(part);
    return true;
  };
  // One entry may hold the anchors of another.
  while (std::erase_if(unreached, mark_if_reachable) > 0) {
  }
  return unreached;
}

// Whether the collection that is starting was asked for, and not set off by an allocation.
bool WasAskedFor(py::handle gc) {
  auto youngest = [&](const char* name) { return gc.attr(name)()[py::int_(0)].cast<long>(); };
  return youngest("get_count") <= youngest("get_threshold") || youngest("get_threshold") == 0 ||
         !PyGC_IsEnabled();
}

uint64_t full_collections = 0;

// A pending call. It waits until the collector is free, as it is not during its callbacks.
int CollectAgain(void* gc) {
  const uint64_t before = full_collections;
  PyObject* count = PyObject_CallMethod(static_cast<PyObject*>(gc), "collect", nullptr);
  if (count == nullptr) return -1;
  Py_DECREF(count);
  static int attempts = 0;
  attempts = full_collections == before && attempts < kMostAttempts ? attempts + 1 : 0;
  if (attempts > 0) Py_AddPendingCall(CollectAgain, gc);
  return 0;
}

// A callback for `gc.callbacks`. It is native, since Python code at every collection would swallow
// any Ctrl-C that arrived just then.
//
// It calls `discard` after each full collection, when no garbage is left that would seem to hold
// an anchor. If that discards any entries, a call of `gc.collect` is repeated to free them too.
py::object AfterFullCollections(py::object discard) {
  py::handle gc = py::module_::import("gc").release();
  return py::cpp_function([=](const py::str& phase, const py::dict& details) {
    static bool was_asked_for = false;
    if (details["generation"].cast<int>() != kOldestGeneration) return;
    if (PyUnicode_CompareWithASCIIString(phase.ptr(), "start") == 0) {
      ++full_collections;
      was_asked_for = WasAskedFor(gc);
      return;
    }
    try {
      if (discard().cast<bool>() && was_asked_for) Py_AddPendingCall(CollectAgain, gc.ptr());
    } catch (py::error_already_set& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      PyErr_SetInterrupt();
    }
  });
}

}  // namespace

std::vector<py::object> AnchorsOf(py::handle key) {
  std::vector<py::object> anchors;
  std::vector<PyObject*> pending{key.ptr()};
  while (!pending.empty()) {
    PyObject* object = pending.back();
    pending.pop_back();
    if (!IsSearched(object)) continue;
    PyTypeObject* type = Py_TYPE(object);
    const py::handle cls(reinterpret_cast<PyObject*>(type));
    if (PyTuple_Check(object) && type->tp_richcompare == PyTuple_Type.tp_richcompare) {
      for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); ++i)
        pending.push_back(PyTuple_GET_ITEM(object, i));
    } else if (PyMethod_Check(object)) {
      pending.push_back(PyMethod_GET_FUNCTION(object));
      // A method compares its object by identity, whatever the object's class says.
      if (IsSearched(PyMethod_GET_SELF(object)))
        anchors.push_back(Borrow(PyMethod_GET_SELF(object)));
    } else if (cls.is(structure_class)) {
      ForEachReferent(object, [&](PyObject* data) { pending.push_back(data); });
    } else if (type->tp_richcompare == PyBaseObject_Type.tp_richcompare &&
               !cls.is(hooks.array_type_class)) {  // Those are interned, and so can be found again.
      anchors.push_back(Borrow(object));
    }
  }
  return anchors;
}

void BindReachability(py::module_& module) {
  structure_class = py::object(module.attr("PyTreeDef")).release();
  module.def("has_anchors", [](py::handle key) { return !AnchorsOf(key).empty(); });
  module.def("unreachable_entries", UnreachableEntries);
  module.def("after_full_collections", AfterFullCollections);
}

}  // namespace javelin
