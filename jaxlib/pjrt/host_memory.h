// Host memory that XLA can use without a copy.

#pragma once

#include <cstddef>
#include <memory>

namespace javelin {

// PJRT copies input that is aligned to less than this.
inline constexpr size_t kHostAlignment = 64;

// A block counts its references, so that one which NumPy allocated can outlive NumPy's array.
// Returns null when memory is exhausted.
void* AllocateBlock(size_t bytes) noexcept;
void ReleaseBlock(void* block) noexcept;
size_t BlockSize(const void* block) noexcept;

// Linux may grant a block that is larger than memory, and kill the process once it is filled.
void SetLargestBlock(size_t bytes);

// Adds an owner to a block.
std::shared_ptr<void> ShareBlock(void* block);

// Whether `memory` is a block that nothing else can see.
bool IsSoleOwner(const std::shared_ptr<const void>& memory);

// Throws std::bad_alloc when memory is exhausted.
std::shared_ptr<void> AllocateHostMemory(size_t bytes);

}  // namespace javelin
