#include "jaxlib/cpu/threefry.h"

#include <algorithm>
#include <bit>

#include "jaxlib/cpu/parallel.h"
#include "xla/ffi/api/ffi.h"

namespace javelin {
namespace {

namespace ffi = xla::ffi;

constexpr uint32_t kKeyParity = 0x1BD11BDA;
constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
constexpr size_t kCountersPerTask = 1 << 15;

[[gnu::target_clones("avx512f", "avx2", "default")]]
void Encipher(uint32_t key0, uint32_t key1, uint64_t counter, size_t size,
              uint32_t* __restrict high, uint32_t* __restrict low) {
  const uint32_t schedule[3] = {key0, key1, key0 ^ key1 ^ kKeyParity};
  for (size_t i = 0; i < size; ++i) {
    uint32_t x = static_cast<uint32_t>((counter + i) >> 32) + key0;
    uint32_t y = static_cast<uint32_t>(counter + i) + key1;
#pragma GCC unroll 5
    for (uint32_t group = 0; group < 5; ++group) {
#pragma GCC unroll 4
      for (int rotation : kRotations[group % 2]) {
        x += y;
        y = std::rotl(y, rotation) ^ x;
      }
      x += schedule[(group + 1) % 3];
      y += schedule[(group + 2) % 3] + group + 1;
    }
    high[i] = x;
    low[i] = y;
  }
}

ffi::Future Run(ffi::ThreadPool pool, ffi::Buffer<ffi::U32> keys, ffi::Buffer<ffi::U32> starts,
                ffi::ResultBuffer<ffi::U32> high, ffi::ResultBuffer<ffi::U32> low) {
  ThreefryStreams streams{keys.typed_data(), starts.typed_data(), high->typed_data(),
                          low->typed_data(), static_cast<size_t>(high->dimensions().back())};
  return ParallelFor(pool, high->element_count(), kCountersPerTask,
                     [streams](size_t begin, size_t end) { Threefry(streams, begin, end); });
}

XLA_FFI_DEFINE_HANDLER(kHandler, Run,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ThreadPool>()
                           .Arg<ffi::Buffer<ffi::U32>>()
                           .Arg<ffi::Buffer<ffi::U32>>()
                           .Ret<ffi::Buffer<ffi::U32>>()
                           .Ret<ffi::Buffer<ffi::U32>>());

}  // namespace

void Threefry(const ThreefryStreams& streams, size_t begin, size_t end) {
  while (begin < end) {
    size_t stream = begin / streams.length, offset = begin % streams.length;
    size_t size = std::min(end - begin, streams.length - offset);
    Encipher(streams.keys[2 * stream], streams.keys[2 * stream + 1],
             streams.starts[stream] + offset, size, streams.high + begin, streams.low + begin);
    begin += size;
  }
}

XLA_FFI_Handler* ThreefryHandler() { return kHandler; }

}  // namespace javelin
