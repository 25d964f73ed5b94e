// Forking while other threads compute.
//
// A fork must not happen in the middle of a kernel. OpenBLAS would wait for ever for its busy
// threads, and the child would inherit locks that nobody is left to release.

#pragma once

namespace javelin {

// Marks work that a fork waits for. It must end by itself, so it is never a whole program. While a
// fork is under way, none begins, except inside another on the same thread.
class WorkInFlight {
 public:
  WorkInFlight();
  WorkInFlight(const WorkInFlight&) = delete;
  ~WorkInFlight();

  static bool Exists();
};

// A thread that has to wait for a fork does so by `wrapper(wait)`, which can release the GIL.
void WaitForForksThrough(void (*wrapper)(void (*wait)()));

// Returns once no other thread has work in flight. One of the next two functions must follow.
void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

}  // namespace javelin
