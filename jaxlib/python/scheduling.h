// Where and when a program starts. All of this runs under the GIL.
//
// A client runs programs in the order of their launches. One that calls Python may wait for any
// later one, which its callback or another thread starts, and an abandoned one may never end. So on
// the CPU, nothing is queued behind those: later launches go to a spare client. Arrays pass between
// the CPU's clients without a copy.

#pragma once

#include <memory>

#include "jaxlib/python/plan.h"

namespace javelin {

// Sets the function that makes another client of the CPU.
void SetSpareClientMaker(py::handle maker);

// One launch's use of a client. If the program calls Python, it must last until that has finished.
class ClientUse {
 public:
  explicit ClientUse(const Plan& plan);
  ClientUse(const ClientUse&) = delete;
  ~ClientUse();

  // The plan's program, as it is loaded on the chosen client.
  const std::shared_ptr<Executable>& executable() const { return executable_; }
  const Client& client() const { return client_; }

  // Waits until the launch may be queued. Returns whether queueing it may then block for long.
  bool AwaitTurn();
  // Says which result shows that the program has finished.
  void Started(const Buffer& result);

 private:
  void Release();

  const Plan& plan_;
  const Client& client_;
  std::shared_ptr<Executable> executable_;
  // Null unless the launch is throttled. It is notified when the turn is over.
  std::shared_ptr<Completion> turn_;
};

}  // namespace javelin
