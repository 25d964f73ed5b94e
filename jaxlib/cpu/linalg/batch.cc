#include "jaxlib/cpu/linalg/batch.h"

#include <algorithm>
#include <optional>

#include "jaxlib/cpu/blas.h"
#include "jaxlib/cpu/memory.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// Less work than this is not worth waking another thread for.
constexpr double kFlopsPerTask = 2e5;
// What a matrix costs however small it is.
constexpr double kOverheadFlops = 50;
// OpenBLAS's own threads pay off from about here.
constexpr double kFlopsForAllThreads = 4e7;
// Beyond this, threads share one workspace and one matrix, since each would need its own.
constexpr int64_t kLargestRepeatedWorkspace = 1 << 28;
// OpenBLAS's sums, and so the last bits of a result, depend on alignment.
constexpr int64_t kAlignment = 64;

}  // namespace

int64_t Batch::ReserveBytes(int64_t size, int64_t element_bytes) {
  const int64_t offset = workspace_bytes_;
  int64_t bytes;
  if (size < 0 || __builtin_mul_overflow(size, element_bytes, &bytes) ||
      __builtin_add_overflow(offset + kAlignment - 1, bytes, &bytes) || bytes > INT64_MAX / 2) {
    throw OutOfMemory("The size of its workspace does not fit in 64 bits.");
  }
  workspace_bytes_ = bytes / kAlignment * kAlignment;
  return offset;
}

void Batch::RunRanges(double flops_each, bool uses_blas, bool uses_pool,
                      const std::function<void(int64_t, int64_t, std::byte*)>& body) const {
  if (call_.workspace_bytes != nullptr) {
    *call_.workspace_bytes = workspace_bytes_;
    return;
  }
  if (std::ranges::all_of(call_.results, [](const Tensor& result) { return result.bytes == 0; }))
    return;
  const int64_t threads = std::min<int64_t>(ThreadCount(), kMostBlasCalls);
  const bool one_by_one = uses_blas && !uses_pool && flops_each >= kFlopsForAllThreads &&
                          (2 * count_ <= threads || workspace_bytes_ > kLargestRepeatedWorkspace);
  const double shares = count_ * (flops_each + kOverheadFlops) / kFlopsPerTask;
  const int64_t tasks = one_by_one ? 1 : std::clamp<double>(shares, 1, std::min(threads, count_));
  RequireMemory(call_, 1.0 * tasks * workspace_bytes_);

  Scratch<std::byte> memory;
  if (workspace_bytes_) memory = AllocateScratch<std::byte>(tasks * workspace_bytes_ + kAlignment);
  std::byte* aligned = memory.get() + -reinterpret_cast<uintptr_t>(memory.get()) % kAlignment;
  std::optional<BlasUse> use;
  if (uses_blas) use.emplace(one_by_one ? BlasUse::kAllThreads : BlasUse::kOneThread);
  auto run = [&](int64_t task) {
    body(count_ * task / tasks, count_ * (task + 1) / tasks, aligned + task * workspace_bytes_);
  };
  tasks == 1 ? run(0) : InParallel(tasks, run);
}

}  // namespace javelin
