// The Threefry-2x32 block cipher with 20 rounds, in counter mode.
// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (SC 2011).

#pragma once

#include <cstddef>
#include <cstdint>

#include "xla/ffi/api/c_api.h"

namespace javelin {

// One stream per key. A stream enciphers the 64-bit counters `start + i`, for each i < length.
struct ThreefryStreams {
  const uint32_t* keys;    // [count][2]
  const uint32_t* starts;  // [count]
  uint32_t* high;          // [count][length]
  uint32_t* low;           // [count][length]
  size_t length;
};

// Fills the positions [begin, end) of the flattened outputs.
void Threefry(const ThreefryStreams& streams, size_t begin, size_t end);

// The same as a custom call: (keys, starts) -> (high, low).
XLA_FFI_Handler* ThreefryHandler();

}  // namespace javelin
