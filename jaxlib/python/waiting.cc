#include "jaxlib/python/waiting.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <semaphore>
#include <thread>
#include <utility>

#include "jaxlib/python/bindings.h"

namespace javelin {
namespace {

constexpr std::chrono::milliseconds kSignalInterval(50);

struct Job {
  std::function<void()> work;
  std::exception_ptr error;
  std::shared_ptr<Completion> completion = std::make_shared<Completion>();
};

// A thread that takes one job at a time. One that was interrupted gets no other.
struct Worker {
  const pid_t process = getpid();
  std::binary_semaphore posted{0};
  std::shared_ptr<Job> next;

  static std::shared_ptr<Worker> Start() {
    auto worker = std::make_shared<Worker>();
    std::thread([worker] { worker->Serve(); }).detach();
    return worker;
  }

  void Serve() {
    for (;;) {
      posted.acquire();
      std::shared_ptr<Job> job = std::move(next);
      try {
        std::exchange(job->work, {})();
      } catch (const std::exception&) {
        job->error = std::current_exception();
      }
      job->completion->Notify();
    }
  }
};

// Only the main thread uses it, since only that one gets signals.
std::shared_ptr<Worker>& IdleWorker() {
  static auto* worker = new std::shared_ptr<Worker>;
  return *worker;
}

}  // namespace

void Await(const std::shared_ptr<Completion>& completion, const Client* client) {
  for (bool done = false;;) {
    WithoutGil([&] { done = completion->WaitFor(kSignalInterval); });
    if (done) return;
    if (PyErr_CheckSignals() < 0) {
      if (client != nullptr) client->traffic().abandoned.Add(completion);
      throw py::error_already_set();
    }
  }
}

void Await(const Buffer& buffer) {
  if (!buffer.IsReady()) {
    auto completion = std::make_shared<Completion>();
    buffer.Watch(completion);
    Await(completion, buffer.device()->client);
  }
  buffer.Await();
}

void RunInterruptibly(std::function<void()> work, const Client* client) {
  pid_t process = getpid();
  if (syscall(SYS_gettid) != process) return WithoutGil(work);
  std::shared_ptr<Worker> worker = std::move(IdleWorker());
  if (!worker || worker->process != process) worker = Worker::Start();
  auto job = worker->next = std::make_shared<Job>(std::move(work));
  worker->posted.release();
  Await(job->completion, client);
  IdleWorker() = std::move(worker);
  if (job->error) std::rethrow_exception(job->error);
}

}  // namespace javelin
