// A program that our own compiler has made for one CPU device.

#pragma once

#include <memory>
#include <vector>

#include "jaxlib/cpu/schedule.h"
#include "jaxlib/python/bindings.h"

namespace javelin {

struct CompiledSchedule {
  struct Output {
    size_t bytes;
    // The input that it starts as, or -1.
    int64_t donor;
  };

  // Runs it, and gives the memory of each output. It takes over those of `inputs` that are donors,
  // which must be memory that nothing else can see. Those of one device come before the next one's.
  std::vector<std::shared_ptr<void>> Run(std::vector<std::shared_ptr<const void>> inputs);

  void BecomeHot();
  int Traverse(visitproc visit, void* arg) const;

  std::shared_ptr<Schedule> schedule;
  std::shared_ptr<void> constants;
  // Where the numbers 0, 1, 2 and so on lie in those. Each of several devices gets its own, as an
  // int64, after its other inputs.
  size_t device_numbers;
  size_t scratch_bytes, num_slots;
  std::vector<Output> outputs;
  // Whether one of its steps is so long that Ctrl-C cannot wait for it.
  bool has_long_step;
  // What keeps the generated code alive.
  py::object code;
  // `call_host(function, operands, results)`, with a memoryview of each. None if it has no calls.
  py::object call_host;
  // While schedules are profiled, it is called with the fields of each `Span`.
  py::object report;
  // It is called once, when the runs so far have taken `seconds_until_hot`, or during a long one.
  py::object when_hot;
  double seconds_until_hot;
};

}  // namespace javelin
