// Spreads a custom call's work over XLA's own threads.

#pragma once

#include <algorithm>
#include <cstddef>

#include "xla/ffi/api/ffi.h"

namespace javelin {

// Calls `body(begin, end)` on ranges that cover [0, size), at least `grain` long where possible.
// The caller takes the first range and does not wait for the others: it may be a worker itself.
template <typename Body>
xla::ffi::Future ParallelFor(xla::ffi::ThreadPool& pool, size_t size, size_t grain, Body body) {
  size_t tasks = std::clamp<size_t>(size / grain, 1, std::max<int64_t>(pool.num_threads(), 1));
  xla::ffi::CountDownPromise promise(tasks);
  xla::ffi::Future future(promise);
  auto run = [=](size_t task) mutable {
    body(size * task / tasks, size * (task + 1) / tasks);
    promise.CountDown();
  };
  for (size_t task = 1; task < tasks; ++task) pool.Schedule([=]() mutable { run(task); });
  run(0);
  return future;
}

}  // namespace javelin
