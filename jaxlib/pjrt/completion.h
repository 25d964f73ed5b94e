// A one-time signal between threads.

#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace javelin {

class Completion {
 public:
  void Notify() {
    {
      std::lock_guard lock(mutex_);
      done_ = true;
    }
    changed_.notify_all();
  }

  bool IsDone() const { return done_; }

  void Wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return IsDone(); });
  }

  // Returns whether the signal came.
  bool WaitFor(std::chrono::milliseconds limit) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, limit, [&] { return IsDone(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> done_ = false;
};

}  // namespace javelin
