// All that is needed to run a traced function again, with no Python.

#pragma once

#include <memory>
#include <vector>

#include "jaxlib/pjrt/executable.h"
#include "jaxlib/python/pytree.h"

namespace javelin {

// Operands are arrays or refs: a call's flattened arguments, then the plan's constants.
struct Plan {
  struct Input {
    size_t operand;
    // Whether the program may overwrite it: it is a donated array, or a ref that is written.
    bool consumed;
    // Where it must be. None for a program on one device, which fetches any array.
    py::object placement;
  };
  struct Output {
    py::object shard_type;
    py::object placement;
  };

  // A program of XLA's, a `CompiledSchedule`, or an eager kernel.
  std::shared_ptr<Executable> executable;
  py::object schedule;
  py::object kernel;
  // Or else a Python function that takes the operands, and returns the whole result.
  py::object launcher;
  // Whether the program may run for long, which XLA may choose to do on the calling thread.
  bool may_run_long = false;
  // Whether only a few of its launches may be queued at once.
  bool takes_much_memory = false;
  // If so, a launch returns only once its last result is ready.
  bool calls_python = false;

  std::vector<py::object> constants;
  // What the program takes. The caller vouches for their types, since PJRT checks only sizes.
  std::vector<Input> inputs;
  // What it gives: the results, then a new value for each operand in `written_refs`.
  py::list output_types;
  std::vector<Output> outputs;
  std::vector<size_t> written_refs;
  PyTreeDef result_structure;

  py::object Launch(std::vector<py::object> operands) const;
  int Traverse(visitproc visit, void* arg) const;
};

// The array that a ref holds, or any other object as it is.
py::object ValueOf(py::handle operand);

}  // namespace javelin
