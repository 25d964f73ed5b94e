#include "jaxlib/cpu/memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>

namespace javelin {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kSmallestMapping = SIZE_MAX;  // The sanitizer watches only what malloc gives.
#else
constexpr size_t kSmallestMapping = 1 << 17;
#endif
constexpr size_t kSmallestForHugePages = 1 << 22;

// There are eight sizes between two powers of two, so that similar requests share mappings.
size_t MappedSize(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

// Freed mappings. Those that were freed longest ago go first.
class Retained {
 public:
  // Null if there is none of this size.
  void* Take(size_t size) {
    std::lock_guard lock(mutex);
    const auto found = by_size_.find(size);
    if (found == by_size_.end() || found->second.empty()) return nullptr;
    void* const address = found->second.back().address;  // The likeliest to be in a cache.
    found->second.pop_back();
    total_ -= size;
    return address;
  }

  // Returns whether it is kept.
  bool Keep(void* address, size_t size) try {
    std::lock_guard lock(mutex);
    if (size > limit_) return false;
    ShrinkTo(limit_ - size);
    by_size_[size].push_back({address, ++clock_});
    total_ += size;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  void SetLimit(size_t limit) {
    std::lock_guard lock(mutex);
    ShrinkTo(limit_ = limit);
  }

  void Clear() {
    std::lock_guard lock(mutex);
    ShrinkTo(0);
  }

  std::mutex mutex;

 private:
  struct Mapping {
    void* address;
    uint64_t freed_at;
  };

  void ShrinkTo(size_t most) {
    auto oldest = [](const auto& entry) {
      return entry.second.empty() ? UINT64_MAX : entry.second.front().freed_at;
    };
    while (total_ > most) {
      auto& [size, mappings] = *std::ranges::min_element(by_size_, {}, oldest);
      munmap(mappings.front().address, size);
      mappings.pop_front();
      total_ -= size;
    }
  }

  std::map<size_t, std::deque<Mapping>> by_size_;
  size_t total_ = 0, limit_ = 0;
  uint64_t clock_ = 0;
};

// It is never destroyed, since other threads may free memory while the process exits.
Retained& retained = *new Retained;

// A forked child gets it in a consistent state.
[[maybe_unused]] const int kLockDuringFork =
    pthread_atfork([] { retained.mutex.lock(); }, [] { retained.mutex.unlock(); },
                   [] { retained.mutex.unlock(); });

void* Map(size_t size) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return nullptr;
  if (size >= kSmallestForHugePages) madvise(address, size, MADV_HUGEPAGE);
  return address;
}

}  // namespace

void* AllocateMemory(size_t bytes) noexcept {
  if (bytes > SIZE_MAX / 2) return nullptr;
  if (bytes < kSmallestMapping) return std::malloc(std::max<size_t>(bytes, 1));
  const size_t size = MappedSize(bytes);
  if (void* address = retained.Take(size)) return address;
  if (void* address = Map(size)) return address;
  retained.Clear();
  return Map(size);
}

void FreeMemory(void* memory, size_t bytes) noexcept {
  if (bytes < kSmallestMapping) return std::free(memory);
  const size_t size = MappedSize(bytes);
  if (!retained.Keep(memory, size)) munmap(memory, size);
}

void SetRetainedMemory(size_t bytes) { retained.SetLimit(bytes); }

}  // namespace javelin
