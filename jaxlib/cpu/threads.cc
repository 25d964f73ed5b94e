#include "jaxlib/cpu/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace javelin {
namespace {

// Helpers may come when all is done and the caller is gone, so they share in owning it.
class Job {
 public:
  Job(int64_t count, const std::function<void(int64_t)>& task) : count_(count), task_(task) {}

  void RunUnclaimedTasks() {
    for (int64_t index; (index = begun_++) < count_;) {
      try {
        task_(index);
      } catch (...) {
        if (!has_failed_.exchange(true)) error_ = std::current_exception();
      }
      if (++finished_ == count_ && is_awaited_) finished_.notify_one();
    }
  }

  void Finish() {
    RunUnclaimedTasks();
    // The others are usually about to finish, and sleeping would take longer than that.
    for (int spins = 0; spins < kSpins && finished_ != count_; ++spins) _mm_pause();
    is_awaited_ = true;
    for (int64_t seen; (seen = finished_) != count_;) finished_.wait(seen);
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static constexpr int kSpins = 8000;

  const int64_t count_;
  const std::function<void(int64_t)>& task_;
  std::atomic<int64_t> begun_ = 0, finished_ = 0;
  std::atomic<bool> has_failed_ = false, is_awaited_ = false;
  std::exception_ptr error_;
};

// It is never destroyed, so that workers can still be waiting in it when the process exits.
class Pool {
 public:
  void Help(const std::shared_ptr<Job>& job, int64_t helpers) {
    std::unique_lock lock(mutex_);
    StartWorkers(helpers);
    helpers = std::min(helpers, workers_);
    waiting_.insert(waiting_.end(), helpers, job);
    has_waiting_ = helpers > 0;
    helpers -= spinning_;
    lock.unlock();
    while (helpers-- > 0) job_opened_.notify_one();
  }

 private:
  void StartWorkers(int64_t wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread([this] { Work(); }).detach();
    } catch (const std::system_error&) {
      // At the limit on threads, callers do more of the work themselves.
    }
  }

  void Work() {
    const SubnormalMode mode(false);
    for (;;) {
      std::unique_lock lock = AwaitJob();
      const std::shared_ptr<Job> job = std::move(waiting_.front());
      waiting_.pop_front();
      has_waiting_ = !waiting_.empty();
      lock.unlock();
      job->RunUnclaimedTasks();
    }
  }

  // The steps of a compiled loop follow each other more quickly than a thread can be woken.
  std::unique_lock<std::mutex> AwaitJob() {
    std::unique_lock lock(mutex_, std::defer_lock);
    ++spinning_;
    const auto end = std::chrono::steady_clock::now() + kSpinTime;
    for (int spins = 1; spins % 64 || std::chrono::steady_clock::now() < end; ++spins) {
      if (has_waiting_ && lock.try_lock()) {
        if (!waiting_.empty()) break;
        lock.unlock();
      }
      _mm_pause();
    }
    if (!lock) lock.lock();
    --spinning_;
    job_opened_.wait(lock, [&] { return !waiting_.empty(); });
    return lock;
  }

  static constexpr std::chrono::microseconds kSpinTime{150};

  std::atomic<bool> has_waiting_ = false;
  std::atomic<int64_t> spinning_ = 0;
  std::mutex mutex_;
  std::condition_variable job_opened_;
  std::deque<std::shared_ptr<Job>> waiting_;
  int64_t workers_ = 0;
};

thread_local const BorrowedThreads::Schedule* borrowed = nullptr;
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

BorrowedThreads::BorrowedThreads(Schedule schedule)
    : schedule_(std::move(schedule)), outer_(std::exchange(borrowed, &schedule_)) {}

BorrowedThreads::~BorrowedThreads() { borrowed = outer_; }

void InParallel(int64_t count, const std::function<void(int64_t)>& task) {
  if (count <= 1 || ThreadCount() == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  const auto job = std::make_shared<Job>(count, task);
  const int64_t helpers = std::min(count, ThreadCount()) - 1;
  if (!borrowed) pool->Help(job, helpers);
  for (int64_t i = 0; borrowed && i < helpers; ++i) {
    (*borrowed)([job] {
      const SubnormalMode mode(false);
      job->RunUnclaimedTasks();
    });
  }
  job->Finish();
}

void InParallelRanges(int64_t size, int64_t grain,
                      const std::function<void(int64_t, int64_t)>& body) {
  const int64_t tasks = std::clamp<int64_t>(size / std::max<int64_t>(grain, 1), 1, ThreadCount());
  InParallel(tasks, [&](int64_t task) { body(size * task / tasks, size * (task + 1) / tasks); });
}

}  // namespace javelin
