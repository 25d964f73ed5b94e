#include "jaxlib/cpu/schedule.h"

#include <time.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>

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

 private:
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
    for (int64_t i = 0; i < count; ++i) arguments_[i] = Address(next);
    if (most_tasks == 1) return function(arguments_, 0, extent);
    RunNestInParallel(function, extent, most_tasks);
  }

  void RunNestInParallel(NestFunction function, int64_t extent, int64_t most_tasks) {
    InParallelRanges(extent, extent / most_tasks, [&](int64_t begin, int64_t end) {
      const SubnormalMode mode(schedule_.flushes_subnormals);
      function(arguments_, begin, end);
    });
    Poll();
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
        const uint32_t index = Read<uint32_t>(next);
        const int64_t count = *next++;
        for (int64_t i = 0; i < count; ++i) {
          const Words branch = Counted(next);
          if (i == std::min<int64_t>(index, count - 1)) Run(branch);
        }
        return;
      }
      case Operation::kHost:
        return CallHost(next);
      case Operation::kGroup:
        return RunGroup(next);
      case Operation::kNest:
        return RunNest(next);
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
    constexpr int64_t kWordsPerSwap = 7;
    const int64_t steps = *next++;
    char* const control = Address(next);
    const Words swaps(next + 1, *next * kWordsPerSwap);
    next += 1 + swaps.size();
    const Words body = Counted(next);
    for (size_t i = 0; i < swaps.size(); i += kWordsPerSwap) {
      const int64_t* addresses = &swaps[i + 2];
      slots_[swaps[i]] = Address(addresses);
      slots_[swaps[i + 1]] = Address(addresses);
    }
    int64_t step = 0;
    for (; steps < 0 ? *control : step < steps; ++step) {
      if (steps >= 0) std::memcpy(control, &step, sizeof step);
      Run(body);
      for (size_t i = 0; i < swaps.size(); i += kWordsPerSwap)
        std::swap(slots_[swaps[i]], slots_[swaps[i + 1]]);
      if (++unpolled_steps_ >= kStepsBetweenClocks) Poll();
    }
    for (size_t i = 0; step % 2 && i < swaps.size(); i += kWordsPerSwap)
      Copy(slots_[swaps[i + 1]], slots_[swaps[i]], swaps[i + 6]);
  }

  void RunGroup(const int64_t*& next) {
    struct Member : Host {
      void Call(int64_t, Regions, Regions) override {}
      void Poll() override {}
      Words steps;
    };
    std::vector<Member> members(*next++);
    for (Member& member : members) member.steps = Counted(next);
    InParallel(members.size(), [&](int64_t i) {
      const SubnormalMode mode(schedule_.flushes_subnormals);
      members[i].is_profiled = host_.is_profiled;
      Runner(schedule_, slots_, members[i]).Run(members[i].steps);
    });
    for (const Member& member : members) {
      if (host_.spans.size() < Host::kMostSpans)
        host_.spans.insert(host_.spans.end(), member.spans.begin(), member.spans.end());
    }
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

  const Schedule& schedule_;
  char** const slots_;
  Host& host_;
  int64_t unpolled_steps_ = 0;
  std::optional<int64_t> last_poll_;
  Call call_;
  char* arguments_[Schedule::kMostArguments];
};

}  // namespace

void Schedule::Run(std::span<char*> slots, Host& host) const {
  const SubnormalMode mode(flushes_subnormals);
  Runner(*this, slots.data(), host).Run(words);
}

}  // namespace javelin
