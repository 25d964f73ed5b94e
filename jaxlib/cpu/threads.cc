#include "jaxlib/cpu/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>
#include <thread>

namespace javelin {
namespace {

constexpr int64_t kMostWorkers = 255, kCacheLine = 64;

// It lies on its caller's stack. The first `reserved` tasks each have a thread that is to run them.
struct alignas(kCacheLine) Job {
  void Run(int64_t index) {
    try {
      task(index);
    } catch (...) {
      if (!has_failed.exchange(true)) error = std::current_exception();
    }
  }

  void RunFrom(int64_t own) {
    Run(own);
    for (int64_t index; reserved < count && (index = reserved + begun++) < count;) Run(index);
  }

  const std::function<void(int64_t)>& task;
  const int64_t count, reserved;
  std::atomic<int64_t> begun = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr error = nullptr;
};

// Returns whether `is_done` came true before it was better to sleep. The steps of a compiled loop
// follow each other more quickly than a thread can be woken.
template <typename Condition>
bool SpinUntil(Condition is_done) {
  constexpr std::chrono::microseconds kSpinTime{150};
  std::optional<std::chrono::steady_clock::time_point> end;
  for (int spins = 1; !is_done(); ++spins) {
    _mm_pause();
    if (spins % 64) continue;
    const auto now = std::chrono::steady_clock::now();
    if (!end) end = now + kSpinTime;
    if (now > *end) return false;
  }
  return true;
}

// A thread, and the one word through which it gets work. Each further cache line that passed
// between cores would cost as much as a small task.
class alignas(kCacheLine) Worker {
 public:
  // Returns false if it has other work.
  bool Offer(Job& job) {
    uintptr_t idle = 0;
    if (!state_.compare_exchange_strong(idle, Offered(job))) return false;
    state_.notify_all();
    return true;
  }

  // Returns false if it has begun.
  bool Withdraw(Job& job) {
    uintptr_t offered = Offered(job);
    return state_ == offered && state_.compare_exchange_strong(offered, 0);
  }

  void Await(Job& job) const {
    const uintptr_t running = Offered(job) | kIsRunning;
    if (!SpinUntil([&] { return state_ != running; })) state_.wait(running);
  }

  [[noreturn]] void Work(int64_t own_task) {
    const SubnormalMode mode(false);
    for (;;) {
      if (!SpinUntil([&] { return state_ != 0; })) state_.wait(0);
      uintptr_t offered = state_;
      if (offered == 0) continue;
      // What the task captures lies in the frames above the job. This fetches it all at once.
      for (int line = 0; line < 8; ++line)
        __builtin_prefetch(reinterpret_cast<char*>(offered + line * kCacheLine));
      if (!state_.compare_exchange_strong(offered, offered | kIsRunning)) continue;
      reinterpret_cast<Job*>(offered)->RunFrom(own_task);
      state_ = 0;
      state_.notify_all();
    }
  }

 private:
  static constexpr uintptr_t kIsRunning = 1;
  static uintptr_t Offered(Job& job) { return reinterpret_cast<uintptr_t>(&job); }

  std::atomic<uintptr_t> state_ = 0;
};

// It is never destroyed, so that workers can still be waiting in it when the process exits.
class Pool {
 public:
  // At the limit on threads there are fewer, and callers do more of the work themselves.
  std::span<Worker> Workers(int64_t wanted) {
    if (started_ < wanted) {
      const std::lock_guard lock(starting_);
      try {
        for (; started_ < wanted; ++started_)
          std::thread(&Worker::Work, &workers_[started_], started_ + 1).detach();
      } catch (const std::system_error&) {
      }
    }
    return std::span(workers_).first(std::min<int64_t>(wanted, started_));
  }

 private:
  std::mutex starting_;
  std::atomic<int64_t> started_ = 0;
  Worker workers_[kMostWorkers];
};

Pool* pool = new Pool;
std::atomic<int64_t> thread_limit = 0;

// A forked child has none of the workers, and the mutex may be held.
[[maybe_unused]] const int kResetOnFork = pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });

}  // namespace

int64_t ThreadCount() {
  static const int64_t count = [] {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::max<int>(std::thread::hardware_concurrency(), 1);
  }();
  const int64_t limit = thread_limit;
  return limit > 0 ? std::min(count, limit) : count;
}

void SetThreadLimit(int64_t limit) { thread_limit = limit; }

void InParallel(int64_t count, const std::function<void(int64_t)>& task) {
  if (count <= 1 || ThreadCount() == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  const auto workers = pool->Workers(std::min({count, ThreadCount(), kMostWorkers + 1}) - 1);
  Job job{task, count, std::ssize(workers) + 1};
  std::bitset<kMostWorkers> is_offered;
  for (size_t i = 0; i < workers.size(); ++i) is_offered[i] = workers[i].Offer(job);
  job.RunFrom(0);
  for (size_t i = 0; i < workers.size(); ++i) {
    if (is_offered[i] && !workers[i].Withdraw(job)) continue;
    is_offered[i] = false;
    // Those that had other work may be free by now.
    for (size_t later = i + 1; later < workers.size(); ++later)
      is_offered[later] = is_offered[later] || workers[later].Offer(job);
    job.Run(i + 1);
  }
  for (size_t i = 0; i < workers.size(); ++i) {
    if (is_offered[i]) workers[i].Await(job);
  }
  if (job.error) std::rethrow_exception(job.error);
}

void InParallelRanges(int64_t size, int64_t grain,
                      const std::function<void(int64_t, int64_t)>& body) {
  const int64_t tasks = std::clamp<int64_t>(size / std::max<int64_t>(grain, 1), 1, ThreadCount());
  InParallel(tasks, [&](int64_t task) { body(size * task / tasks, size * (task + 1) / tasks); });
}

}  // namespace javelin
