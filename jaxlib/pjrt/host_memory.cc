#include "jaxlib/pjrt/host_memory.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace javelin {
namespace {

// Lies just before a block's data.
struct Header {
  void* allocation;
  size_t bytes;
  std::atomic<size_t> references;
};

std::atomic<size_t> largest_block = SIZE_MAX / 2;

Header* HeaderOf(const void* block) { return static_cast<Header*>(const_cast<void*>(block)) - 1; }

// The free block that fits best, which is the last run's if there is one. Null if none is aligned.
void* AlignedFit(size_t alignment, size_t bytes, int attempts) {
  constexpr size_t kSmallestChunk = 32, kChunkHeader = 8;  // Those of glibc.
  void* fit = std::malloc(bytes);
  size_t gap = -reinterpret_cast<uintptr_t>(fit) & (alignment - 1);
  if (gap == 0) return fit;
  // It has merged with a small neighbour. While that part is held, the rest is aligned.
  if (gap < kSmallestChunk) gap += alignment;
  void* front = std::realloc(fit, gap - kChunkHeader);
  void* rest = attempts > 1 ? AlignedFit(alignment, bytes, attempts - 1) : nullptr;
  std::free(front ? front : fit);
  return rest;
}

}  // namespace

void* AllocateBlock(size_t bytes) noexcept {
  // Aligning by hand keeps small blocks on malloc's per-thread cache, which memalign bypasses.
  constexpr size_t kOverhead = sizeof(Header) + kHostAlignment;
  void* allocation = bytes <= largest_block ? std::malloc(bytes + kOverhead) : nullptr;
  if (allocation == nullptr) return nullptr;
  uintptr_t address = (reinterpret_cast<uintptr_t>(allocation) + kOverhead) & -kHostAlignment;
  void* block = reinterpret_cast<void*>(address);
  new (HeaderOf(block)) Header{allocation, bytes, 1};
  return block;
}

void ReleaseBlock(void* block) noexcept {
  if (block != nullptr && HeaderOf(block)->references.fetch_sub(1) == 1) {
    std::free(HeaderOf(block)->allocation);
  }
}

size_t BlockSize(const void* block) noexcept { return HeaderOf(block)->bytes; }

void SetLargestBlock(size_t bytes) { largest_block = std::min(bytes, SIZE_MAX / 2); }

std::shared_ptr<void> ShareBlock(void* block) {
  HeaderOf(block)->references.fetch_add(1);
  return {block, ReleaseBlock};
}

std::shared_ptr<void> AllocateHostMemory(size_t bytes) {
  void* block = AllocateBlock(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return {block, ReleaseBlock};
}

void RetainFreedMemory(size_t bytes) {
  int limit = static_cast<int>(std::min<size_t>(bytes, INT_MAX));
  mallopt(M_MMAP_THRESHOLD, limit);
  mallopt(M_TRIM_THRESHOLD, limit);
  // XLA's workers would get arenas of their own, which unmap whatever exceeds 64 MiB.
  mallopt(M_ARENA_MAX, 1);
}

int AllocateAligned(void** block, size_t alignment, size_t bytes) noexcept {
  constexpr size_t kSmallestWorthReusing = 1 << 14;
  constexpr int kAttempts = 8;
  void* fit = bytes >= kSmallestWorthReusing ? AlignedFit(alignment, bytes, kAttempts) : nullptr;
  if (fit == nullptr) return posix_memalign(block, alignment, bytes);
  *block = fit;
  return 0;
}

}  // namespace javelin
