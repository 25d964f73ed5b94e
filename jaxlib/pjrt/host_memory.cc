#include "jaxlib/pjrt/host_memory.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <new>

#include "jaxlib/cpu/memory.h"

namespace javelin {
namespace {

// Lies just before a block's data.
struct Header {
  void* allocation;
  size_t bytes;
  std::atomic<size_t> references;
};

// Aligning by hand keeps small blocks on malloc's per-thread cache, which memalign bypasses.
constexpr size_t kOverhead = sizeof(Header) + kHostAlignment;

std::atomic<size_t> largest_block = SIZE_MAX / 2;

Header* HeaderOf(const void* block) { return static_cast<Header*>(const_cast<void*>(block)) - 1; }

}  // namespace

void* AllocateBlock(size_t bytes) noexcept {
  void* allocation = bytes <= largest_block ? AllocateMemory(bytes + kOverhead) : nullptr;
  if (allocation == nullptr) return nullptr;
  uintptr_t address = (reinterpret_cast<uintptr_t>(allocation) + kOverhead) & -kHostAlignment;
  void* block = reinterpret_cast<void*>(address);
  new (HeaderOf(block)) Header{allocation, bytes, 1};
  return block;
}

void ReleaseBlock(void* block) noexcept {
  if (block != nullptr && HeaderOf(block)->references.fetch_sub(1) == 1) {
    FreeMemory(HeaderOf(block)->allocation, BlockSize(block) + kOverhead);
  }
}

size_t BlockSize(const void* block) noexcept { return HeaderOf(block)->bytes; }

void SetLargestBlock(size_t bytes) { largest_block = std::min(bytes, SIZE_MAX / 2); }

std::shared_ptr<void> ShareBlock(void* block) {
  HeaderOf(block)->references.fetch_add(1);
  return {block, ReleaseBlock};
}

bool IsSoleOwner(const std::shared_ptr<const void>& memory) {
  const auto* deleter = std::get_deleter<decltype(&ReleaseBlock)>(memory);
  return deleter && *deleter == ReleaseBlock && memory.use_count() == 1 &&
         HeaderOf(memory.get())->references == 1;
}

std::shared_ptr<void> AllocateHostMemory(size_t bytes) {
  void* block = AllocateBlock(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return {block, ReleaseBlock};
}

}  // namespace javelin
