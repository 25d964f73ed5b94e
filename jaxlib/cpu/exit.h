// Ending the process while other threads still compute.
//
// The static destructors of LLVM, OpenBLAS and ducc would free what those threads use, or wait for
// them.

#pragma once

namespace javelin {

// Marks work that static destructors must not meet. None begins after `PrepareForExit`.
class WorkInFlight {
 public:
  WorkInFlight();
  WorkInFlight(const WorkInFlight&) = delete;
  ~WorkInFlight();
};

// To be called just before `exit`. If work is in flight, no static destructors will run.
void PrepareForExit();

// Stops this thread until the process ends.
[[noreturn]] void Park();

}  // namespace javelin
