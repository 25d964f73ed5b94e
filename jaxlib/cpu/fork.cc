#include "jaxlib/cpu/fork.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace javelin {
namespace {

// Forks are rare, and unlike a condition variable, polling leaves the child nothing to repair.
constexpr std::chrono::microseconds kPollInterval(100);

std::atomic<int> working_threads = 0, forks = 0;
thread_local int depth = 0;
void (*wait_wrapper)(void (*)()) = [](void (*wait)()) { wait(); };

void AwaitZero(const std::atomic<int>& count) {
  while (count > 0) std::this_thread::sleep_for(kPollInterval);
}

}  // namespace

WorkInFlight::WorkInFlight() {
  if (depth++ > 0) return;
  while (++working_threads, forks > 0) {
    --working_threads;
    wait_wrapper([] { AwaitZero(forks); });
  }
}

WorkInFlight::~WorkInFlight() {
  if (--depth == 0) --working_threads;
}

bool WorkInFlight::Exists() { return working_threads > 0; }

void WaitForForksThrough(void (*wrapper)(void (*)())) { wait_wrapper = wrapper; }

// Other libraries' fork handlers may compute on this thread, so its own work is never held up.
void BeforeFork() {
  if (depth++ > 0) --working_threads;
  ++forks;
  AwaitZero(working_threads);
}

void AfterForkInParent() {
  if (--depth > 0) ++working_threads;
  --forks;
}

void AfterForkInChild() {
  working_threads = --depth > 0;
  forks = 0;
}

}  // namespace javelin
