// Runs the schedules that jax/_src/cpu/encoding.py writes: calls of generated code and of native
// kernels, with the loops and branches around them.
//
// A schedule is a sequence of 64-bit words. A step starts with its `Operation`. An address is two
// words: the number of a slot, which holds a pointer, and an offset in bytes from that.

#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "jaxlib/cpu/kernel.h"

namespace javelin {

// Each is followed by the words that its comment lists. "n x" is a count and that many x.
enum class Operation : int64_t {
  kNest,    // function, extent, most tasks, n address
  kKernel,  // kernel, n option, n tensor, n tensor; a tensor is address, type, bytes, n extent
  kCopy,    // destination address, source address, bytes
  kPoint,   // slot, address, address of an int64 index, bytes for each unit of that
  kLoop,    // steps or -1, address of the int64 counter or else of the flag, n swap, n word
            // a swap is two slots, the two addresses that they start at, and bytes
  kCase,    // address of an int32 index, n (n word)
  kHost,    // function, n (address, bytes), n (address, bytes)
  kGroup,   // n (n word): nests and kernels that may run side by side
  // A schedule for several devices has these two, loops, cases and calls of the host.
  kEach,      // n word: steps that each device runs by itself
  kExchange,  // destination address, source address, bytes of a piece, pieces, n device, and then
              // for each device: where its own list starts among those, and which piece it takes
              // from each device in the list. From the device -1 it takes zeros.
  // Its steps may run side by side. Each thread has a copy of the slots, in which that of the
  // counter points to memory of its own.
  kParallelLoop,  // steps, slots in use, bytes of that memory, address of the int64 counter, n word
};

// Generated code. It runs the iterations from `begin` to `end` of its outermost loop.
using NestFunction = void (*)(char* const* arguments, int64_t begin, int64_t end);

// When a nest or a kernel ran, in seconds since the epoch.
struct Span {
  Operation operation;
  int64_t number;
  double start, end;
};

// What a running schedule needs of its caller. Each method may throw, which ends the run.
class Host {
 public:
  using Regions = std::span<const std::span<char>>;

  virtual void Call(int64_t function, Regions operands, Regions results) = 0;
  // Comes about every 50 ms.
  virtual void Poll() = 0;
  // Whether the run is to end. Any thread may ask.
  std::atomic<bool> is_abandoned = false;

  // If so, the first `kMostSpans` steps are added to `spans`.
  bool is_profiled = false;
  std::vector<Span> spans;
  static constexpr size_t kMostSpans = 100'000;
};

struct Schedule {
  // `slots` has an equal part for each device. A part starts with the pointers to the constants,
  // the scratch space, inputs and outputs.
  void Run(std::span<char*> slots, Host& host) const;

  std::vector<int64_t> words;
  std::vector<const Kernel*> kernels;
  // Quicker code for the same results may be put in while the schedule runs.
  std::vector<std::atomic<NestFunction>> functions;
  bool flushes_subnormals = false;
  int64_t num_devices = 1;
};

}  // namespace javelin
