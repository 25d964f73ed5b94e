#include "jaxlib/python/scheduling.h"

#include <utility>

#include "jaxlib/python/waiting.h"

namespace javelin {
namespace {

// A launch blocks once 32 are pending on a device of the CPU.
constexpr int64_t kMostQueuedWithoutBlocking = 16;

py::handle make_spare_client;

const Client& SpareOf(const Client& client) {
  if (client.traffic().spare == nullptr) {
    const auto* made = make_spare_client().cast<const Client*>();
    const Client* last = &client;  // Another thread may have added one meanwhile.
    while (last->traffic().spare != nullptr) last = last->traffic().spare;
    last->traffic().spare = made;
  }
  return *client.traffic().spare;
}

// A launch that is still on its way to the queue could end up behind a program that calls Python.
bool Admits(Traffic& traffic, const Plan& plan) {
  const bool is_taken = plan.calls_python ? traffic.launches > 0 : traffic.is_reserved;
  return !is_taken && !traffic.abandoned.Exists();
}

const Client& ChooseClient(const Plan& plan) {
  const Client* client = &plan.executable->client();
  client->plugin().CheckNotForked();
  while (client->shares_host_memory() && !Admits(client->traffic(), plan)) {
    client = &SpareOf(*client);
  }
  return *client;
}

std::shared_ptr<Executable> LoadedOn(const Client& client, std::shared_ptr<Executable> original) {
  if (&original->client() == &client) return original;
  if (auto found = original->copies().find(&client); found != original->copies().end()) {
    return found->second;
  }
  std::shared_ptr<Executable> copy;
  WithoutGil([&] { copy = original->CopyTo(client); });
  return original->copies().emplace(&client, copy).first->second;
}

}  // namespace

void SetSpareClientMaker(py::handle maker) { make_spare_client = maker.inc_ref(); }

ClientUse::ClientUse(const Plan& plan) : plan_(plan), client_(ChooseClient(plan)) {
  ++client_.traffic().launches;
  if (plan.calls_python) client_.traffic().is_reserved = true;
  try {
    executable_ = LoadedOn(client_, plan.executable);
  } catch (...) {
    Release();
    throw;
  }
}

ClientUse::~ClientUse() { Release(); }

void ClientUse::Release() {
  --client_.traffic().launches;
  if (plan_.calls_python) client_.traffic().is_reserved = false;
  if (turn_) turn_->Notify();
}

// Launches on the CPU must not pile up. Over several devices they deadlock, and then abort, as they
// take the threads that the collectives of earlier ones need. And each holds its memory from the
// moment that it is queued. So such a launch waits for the one before the last.
bool ClientUse::AwaitTurn() {
  Traffic& traffic = client_.traffic();
  const bool is_throttled = executable_->devices().size() > 1 || plan_.takes_much_memory;
  if (is_throttled && client_.shares_host_memory()) {
    auto& running = traffic.throttled;
    while (running.size() > 1) {
      const std::shared_ptr<Completion> oldest = running.front();
      Await(oldest, &client_);
      if (!running.empty() && running.front() == oldest) running.pop_front();
    }
    // The turn is taken before the GIL is next released, or any number of threads would pass.
    turn_ = running.emplace_back(std::make_shared<Completion>());
  }
  traffic.queued_behind_long = traffic.long_programs.Exists() ? traffic.queued_behind_long + 1 : 0;
  return plan_.may_run_long || traffic.queued_behind_long > kMostQueuedWithoutBlocking;
}

void ClientUse::Started(const Buffer& result) {
  if (!turn_ && !plan_.may_run_long) return;
  const auto end = turn_ ? turn_ : std::make_shared<Completion>();
  result.Watch(end);
  turn_ = nullptr;
  if (plan_.may_run_long) client_.traffic().long_programs.Add(end);
}

}  // namespace javelin
