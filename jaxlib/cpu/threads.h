// The threads on which a `Kernel` spreads its work, under either engine.

#pragma once

#include <xmmintrin.h>

#include <cstdint>
#include <functional>

namespace javelin {

// The number of processors that the process may use, or the limit if that is lower.
int64_t ThreadCount();

// Caps the threads of kernels, and of OpenBLAS in them. Zero lifts the cap.
void SetThreadLimit(int64_t limit);

// While one exists, its thread keeps subnormal numbers, or flushes them to zero. XLA's threads
// flush, and a result must not depend on which thread computed it.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flushes) : changes_((saved_ & kBits) != (flushes ? kBits : 0)) {
    if (changes_) _mm_setcsr(flushes ? saved_ | kBits : saved_ & ~kBits);
  }
  ~SubnormalMode() {
    if (changes_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kBits = 0x8040;
  const unsigned saved_ = _mm_getcsr();
  const bool changes_;
};

// Calls `task(i)` for each i below `count`, and returns when all have. The caller takes every task
// that no worker has begun, so it cannot deadlock, and tasks must not wait for each other. The
// first exception is rethrown. Where it can, it gives a task to the thread that had that number
// the last time, whose cache may still hold the data.
void InParallel(int64_t count, const std::function<void(int64_t)>& task);

// Calls `body(begin, end)` on ranges that cover [0, size), at least `grain` long where possible.
void InParallelRanges(int64_t size, int64_t grain,
                      const std::function<void(int64_t, int64_t)>& body);

}  // namespace javelin
