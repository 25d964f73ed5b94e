#include "jaxlib/cpu/schedule.h"

#include <time.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "jaxlib/cpu/memory.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

constexpr int64_t kPollNanoseconds = 50'000'000;
// Even the coarse clock costs more than the step of a small loop.
constexpr int64_t kStepsBetweenClocks = 32;

int64_t CoarseNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

double EpochSeconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

using Words = std::span<const int64_t>;

Words Counted(const int64_t*& next) {
  const Words words(next + 1, *next);
  next += 1 + words.size();
  return words;
}

struct Loop {
  explicit Loop(const int64_t*& next)
      : steps(next[0]), control(next + 1), swaps(next + 4, next[3] * kWordsPerSwap) {
    next += 4 + swaps.size();
    body = Counted(next);
  }

  // If so, each step calls one function with the same arguments.
  bool IsOneSerialNest() const {
    const bool starts_with_nest = !body.empty() && Operation(body[0]) == Operation::kNest;
    return swaps.empty() && starts_with_nest && body[3] == 1 && std::ssize(body) == 5 + 2 * body[4];
  }

  static constexpr int64_t kWordsPerSwap = 7;
  int64_t steps;
  const int64_t* control;
  Words swaps, body;
};

// For steps that run on other threads, and so cannot call Python.
struct Helper : Host {
  void Call(int64_t, Regions, Regions) override {}
  void Poll() override {
    if (owner->is_abandoned) throw std::runtime_error("The launch was interrupted.");
  }

  // The host of the launch, also for the helper of a helper.
  Host* owner;
};

// Calls `run(i, host)` for each i below `count`, side by side.
template <typename Run>
void WithHelpers(const Schedule& schedule, Host& host, int64_t count, Run run) {
  std::vector<Helper> helpers(count);
  const auto* outer = dynamic_cast<Helper*>(&host);
  InParallel(count, [&](int64_t i) {
    const SubnormalMode mode(schedule.flushes_subnormals);
    helpers[i].owner = outer ? outer->owner : &host;
    helpers[i].is_profiled = host.is_profiled;
    run(i, helpers[i]);
  });
  for (const Helper& helper : helpers) {
    if (host.spans.size() < Host::kMostSpans)
      host.spans.insert(host.spans.end(), helper.spans.begin(), helper.spans.end());
  }
}

// Runs the steps of one device.
class Runner {
 public:
  Runner(const Schedule& schedule, char** slots, Host& host)
      : schedule_(schedule), slots_(slots), host_(host) {}

  void Run(Words steps) {
    for (const int64_t *next = steps.data(), *end = next + steps.size(); next != end;) {
      const auto operation = static_cast<Operation>(*next++);
      if (host_.is_profiled && operation <= Operation::kCopy) [[unlikely]] {
        RunTimed(operation, next);
      } else if (operation == Operation::kNest) [[likely]] {
        RunNest(next);
      } else {
        RunOther(operation, next);
      }
    }
  }

  char* Address(const int64_t*& next) const {
    next += 2;
    return slots_[next[-2]] + next[-1];
  }

  template <typename T>
  T Read(const int64_t*& next) const {
    T value;
    std::memcpy(&value, Address(next), sizeof value);
    return value;
  }

  void RunNest(const int64_t*& next) {
    const NestFunction function = schedule_.functions[next[0]].load(std::memory_order_acquire);
    const int64_t extent = next[1], most_tasks = next[2], count = next[3];
    next += 4;
    if (count > std::ssize(arguments_)) [[unlikely]]
      arguments_.resize(std::max<int64_t>(count, 32));
    for (int64_t i = 0; i < count; ++i) arguments_[i] = Address(next);
    if (most_tasks == 1) return function(arguments_.data(), 0, extent);
    RunNestInParallel(function, extent, most_tasks);
  }

  // A long nest goes in slices, between which the run can be interrupted.
  void RunNestInParallel(NestFunction function, int64_t extent, int64_t most_tasks) {
    constexpr int64_t kTasksPerSlice = 1 << 14;
    const int64_t grain = std::max<int64_t>(extent / most_tasks, 1);
    const int64_t slice = std::max(kTasksPerSlice * extent / most_tasks, 8 * ThreadCount());
    const bool flushes = schedule_.flushes_subnormals;
    char* const* const arguments = arguments_.data();
    for (int64_t first = 0; first < extent; first += slice) {
      InParallelRanges(std::min(slice, extent - first), grain, [=](int64_t begin, int64_t end) {
        const SubnormalMode mode(flushes);
        function(arguments, first + begin, first + end);
      });
      Poll();
    }
  }

  void RunTimed(Operation operation, const int64_t*& next) {
    Span span{operation, *next, EpochSeconds()};
    RunOther(operation, next);
    span.end = EpochSeconds();
    if (host_.spans.size() < Host::kMostSpans) host_.spans.push_back(span);
  }

  void RunOther(Operation operation, const int64_t*& next) {
    switch (operation) {
      case Operation::kKernel:
        return RunKernel(next);
      case Operation::kCopy: {
        char* destination = Address(next);
        const char* source = Address(next);
        return Copy(destination, source, *next++);
      }
      case Operation::kPoint: {
        const int64_t slot = *next++;
        char* base = Address(next);
        const int64_t index = Read<int64_t>(next);
        slots_[slot] = base + index * *next++;
        return;
      }
      case Operation::kLoop:
        return RunLoop(next);
      case Operation::kCase: {
        const int64_t chosen = ChosenBranch(next), count = next[-1];
        for (int64_t i = 0; i < count; ++i) {
          const Words branch = Counted(next);
          if (i == chosen) Run(branch);
        }
        return;
      }
      case Operation::kHost:
        return CallHost(next);
      case Operation::kGroup:
        return RunGroup(next);
      case Operation::kNest:
        return RunNest(next);
      case Operation::kParallelLoop:
        return RunParallelLoop(next);
      default:
        throw std::logic_error("A device got a step that is for all devices together.");
    }
  }

  static void Copy(char* destination, const char* source, int64_t bytes) {
    constexpr int64_t kBytesPerTask = 1 << 18;
    if (bytes < 2 * kBytesPerTask) return void(std::memcpy(destination, source, bytes));
    InParallelRanges(bytes, kBytesPerTask, [&](int64_t begin, int64_t end) {
      std::memcpy(destination + begin, source + begin, end - begin);
    });
  }

  void ReadTensors(const int64_t*& next, std::vector<Tensor>& tensors) const {
    tensors.resize(*next++);
    for (Tensor& tensor : tensors) {
      tensor.data = Address(next);
      tensor.type = static_cast<XLA_FFI_DataType>(*next++);
      tensor.bytes = *next++;
      tensor.shape = Counted(next);
    }
  }

  void RunKernel(const int64_t*& next) {
    const Kernel& kernel = *schedule_.kernels[*next++];
    call_.options = Counted(next);
    ReadTensors(next, call_.operands);
    ReadTensors(next, call_.results);
    kernel.Run(call_);
    Poll();
  }

  void RunLoop(const int64_t*& next) {
    const Loop loop(next);
    const bool keeps_arguments = loop.IsOneSerialNest() && !host_.is_profiled;
    for (int64_t step = 0; Continues(loop, step); ++step) {
      if (keeps_arguments && step > 0) {
        const auto& function = schedule_.functions[loop.body[1]];
        function.load(std::memory_order_acquire)(arguments_.data(), 0, loop.body[2]);
      } else {
        Run(loop.body);
      }
      if (++unpolled_steps_ >= kStepsBetweenClocks) Poll();
    }
  }

  // Does what comes before a step of a loop, or else what comes after the last.
  bool Continues(const Loop& loop, int64_t step) {
    const Words swaps = loop.swaps;
    for (size_t i = 0; i < swaps.size(); i += Loop::kWordsPerSwap) {
      const int64_t* addresses = &swaps[i + 2];
      slots_[swaps[i + step % 2]] = Address(addresses);
      slots_[swaps[i + 1 - step % 2]] = Address(addresses);
    }
    const int64_t* address = loop.control;
    char* const control = Address(address);
    if (loop.steps >= 0) std::memcpy(control, &step, sizeof step);
    if (loop.steps < 0 ? *control : step < loop.steps) return true;
    for (size_t i = 0; step % 2 && i < swaps.size(); i += Loop::kWordsPerSwap)
      Copy(slots_[swaps[i + 1]], slots_[swaps[i]], swaps[i + 6]);
    return false;
  }

  // Reads the address of a case's index, and the number of its branches.
  int64_t ChosenBranch(const int64_t*& next) const {
    const uint32_t index = Read<uint32_t>(next);
    return std::min<int64_t>(index, *next++ - 1);
  }

  void RunGroup(const int64_t*& next) {
    std::vector<Words> members(*next++);
    for (Words& member : members) member = Counted(next);
    WithHelpers(schedule_, host_, members.size(),
                [&](int64_t i, Host& host) { Runner(schedule_, slots_, host).Run(members[i]); });
    Poll();
  }

  // Threads claim a few steps at a time, since steps may differ in length.
  void RunParallelLoop(const int64_t*& next) {
    constexpr int64_t kClaimsPerThread = 16, kAlignment = 64;
    const int64_t steps = next[0], num_slots = next[1], bytes = next[2];
    const int64_t* const counter = next + 3;
    const Words body = Counted(next += 5);
    const int64_t threads = std::min(steps, ThreadCount());
    const int64_t grain = std::max<int64_t>(steps / (threads * kClaimsPerThread), 1);
    std::atomic<int64_t> claimed = 0;
    WithHelpers(schedule_, host_, threads, [&](int64_t, Host& host) {
      const Scratch<char> memory = AllocateScratch<char>(bytes + kAlignment);
      std::vector<char*> slots(slots_, slots_ + num_slots);
      slots[counter[0]] = memory.get() + -reinterpret_cast<uintptr_t>(memory.get()) % kAlignment;
      Runner runner(schedule_, slots.data(), host);
      for (int64_t first; (first = claimed.fetch_add(grain)) < steps;) {
        for (int64_t step = first; step < std::min(first + grain, steps); ++step) {
          std::memcpy(slots[counter[0]] + counter[1], &step, sizeof step);
          runner.Run(body);
          if (++runner.unpolled_steps_ >= kStepsBetweenClocks) runner.Poll();
        }
      }
    });
    Poll();
  }

  void CallHost(const int64_t*& next) {
    const int64_t function = *next++;
    std::vector<std::span<char>> regions[2];
    for (auto& side : regions) {
      for (int64_t count = *next++; count > 0; --count) {
        char* data = Address(next);
        side.emplace_back(data, *next++);
      }
    }
    const SubnormalMode mode(false);
    host_.Call(function, regions[0], regions[1]);
  }

  void Poll() {
    unpolled_steps_ = 0;
    const int64_t now = CoarseNanoseconds();
    if (!last_poll_) last_poll_ = now;
    if (now - *last_poll_ < kPollNanoseconds) return;
    last_poll_ = now;
    const SubnormalMode mode(false);
    host_.Poll();
  }

 private:
  const Schedule& schedule_;
  char** const slots_;
  Host& host_;
  int64_t unpolled_steps_ = 0;
  std::optional<int64_t> last_poll_;
  Call call_;
  std::vector<char*> arguments_;
};

// Takes several devices through a schedule together. No thread ever waits for a collective: between
// two of those each device's steps are one task, and a device that has left a loop, or has taken
// another branch, is not among the `active` ones.
class Lockstep {
 public:
  using Devices = std::vector<int64_t>;

  Lockstep(const Schedule& schedule, std::span<char*> slots, Host& host)
      : schedule_(schedule), slots_(slots), host_(host) {
    runners_.reserve(schedule.num_devices);
    for (int64_t d = 0; d < schedule.num_devices; ++d)
      runners_.emplace_back(schedule, SlotsOf(d), host);
  }

  void Run(Words steps, const Devices& active) {
    for (const int64_t *next = steps.data(), *end = next + steps.size(); next != end;) {
      const auto operation = static_cast<Operation>(*next++);
      if (operation == Operation::kEach) {
        const Words own = Counted(next);
        WithHelpers(schedule_, host_, active.size(), [&](int64_t i, Host& host) {
          Runner(schedule_, SlotsOf(active[i]), host).Run(own);
        });
      } else if (operation == Operation::kExchange) {
        Exchange(next, active);
      } else if (operation == Operation::kLoop) {
        RunLoop(Loop(next), active);
      } else if (operation == Operation::kCase) {
        RunCase(next, active);
      } else {
        const int64_t* const start = next;
        for (const int64_t d : active) runners_[d].CallHost(next = start);
      }
      runners_[0].Poll();
    }
  }

 private:
  char** SlotsOf(int64_t device) const {
    return &slots_[slots_.size() / schedule_.num_devices * device];
  }

  void RunLoop(const Loop& loop, Devices active) {
    for (int64_t step = 0;; ++step) {
      std::erase_if(active, [&](int64_t d) { return !runners_[d].Continues(loop, step); });
      if (active.empty()) return;
      Run(loop.body, active);
      runners_[0].Poll();
    }
  }

  void RunCase(const int64_t*& next, const Devices& active) {
    const int64_t* const start = next;
    std::vector<Devices> takers(start[2]);
    for (const int64_t d : active) takers[runners_[d].ChosenBranch(next = start)].push_back(d);
    for (const Devices& devices : takers) {
      const Words branch = Counted(next);
      if (!devices.empty()) Run(branch, devices);
    }
  }

  void Exchange(const int64_t*& next, const Devices& active) {
    constexpr int64_t kBytesPerTask = 1 << 15;
    const int64_t *const addresses = next, bytes = next[4], pieces = next[5];
    const Words sources = Counted(next += 6), choices(next, 2 * schedule_.num_devices);
    next += choices.size();
    auto address = [&](int64_t device, const int64_t* words) {
      return runners_[device].Address(words);
    };
    InParallelRanges(active.size(), kBytesPerTask / (pieces * bytes), [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        const int64_t d = active[i];
        char* destination = address(d, addresses);
        for (const int64_t source : sources.subspan(choices[2 * d], pieces)) {
          if (source < 0) {
            std::memset(destination, 0, bytes);
          } else if (std::ranges::binary_search(active, source)) {
            std::memcpy(destination, address(source, addresses + 2) + choices[2 * d + 1] * bytes,
                        bytes);
          } else {
            throw std::invalid_argument(
                "A collective was reached by only some of the devices that it joins. They must "
                "take the same branches, and as many steps of a loop.");
          }
          destination += bytes;
        }
      }
    });
  }

  const Schedule& schedule_;
  const std::span<char*> slots_;
  Host& host_;
  std::vector<Runner> runners_;
};

}  // namespace

void Schedule::Run(std::span<char*> slots, Host& host) const {
  const SubnormalMode mode(flushes_subnormals);
  if (num_devices == 1) return Runner(*this, slots.data(), host).Run(words);
  Lockstep::Devices all(num_devices);
  std::iota(all.begin(), all.end(), 0);
  Lockstep(*this, slots, host).Run(words, all);
}

}  // namespace javelin
