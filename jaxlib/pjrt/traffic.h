// What is under way on a client, as far as that matters to the next launch.

#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "jaxlib/pjrt/completion.h"

namespace javelin {

class Client;

// Work that has not ended yet.
class PendingWork {
 public:
  void Add(std::shared_ptr<Completion> end) { ends_.push_back(std::move(end)); }

  bool Exists() {
    std::erase_if(ends_, [](const auto& end) { return end->IsDone(); });
    return !ends_.empty();
  }

 private:
  std::vector<std::shared_ptr<Completion>> ends_;
};

// Callers serialize all use of it.
struct Traffic {
  // Launches that have chosen this client, and have not returned.
  int launches = 0;
  // Whether one of them calls Python.
  bool is_reserved = false;
  // What was being waited for when an interruption came. It may never end.
  PendingWork abandoned;
  // Programs that may run for long, and how many launches there have been since none was pending.
  PendingWork long_programs;
  int64_t queued_behind_long = 0;
  // The ends of the last launches that must not pile up, oldest first.
  std::deque<std::shared_ptr<Completion>> throttled;
  // Another client with the same devices, for launches that cannot use this one.
  const Client* spare = nullptr;
};

}  // namespace javelin
