// Memory for arrays on the host and for the scratch space of kernels.
//
// A page that is new to the process costs a fault when it is first written, which takes longer than
// most operations on it. So large allocations are mapped directly, and some that were freed are
// kept for reuse. All others go straight back to the system. Small ones are left to malloc.

#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace javelin {

// Uninitialised, and aligned as by malloc. Null when memory is exhausted.
void* AllocateMemory(size_t bytes) noexcept;
// `bytes` must be what was asked for.
void FreeMemory(void* memory, size_t bytes) noexcept;

// Says how much freed memory may be kept, and gives back any more at once.
void SetRetainedMemory(size_t bytes);

struct ScratchDeleter {
  void operator()(void* memory) const { FreeMemory(memory, bytes); }
  size_t bytes;
};

template <typename T>
using Scratch = std::unique_ptr<T[], ScratchDeleter>;

// `count` uninitialised elements. Throws std::bad_alloc when memory is exhausted.
template <typename T>
Scratch<T> AllocateScratch(size_t count) {
  static_assert(std::is_trivially_destructible_v<T>);
  size_t bytes;
  void* memory = __builtin_mul_overflow(count, sizeof(T), &bytes) ? nullptr : AllocateMemory(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<T*>(memory), {bytes}};
}

}  // namespace javelin
