// Keeps a few of the blocks that hold Python's frames.
//
// CPython maps such a block when a call does not fit into the last, and unmaps it on return. A loop
// at that depth pays two system calls and a page fault for each call. Tracing goes up and down many
// blocks, and would spend up to a third of its time so.

#include <array>
#include <atomic>

#include "jaxlib/python/module.h"

namespace javelin {
namespace {

// CPython asks its arena allocator for nothing else of this size.
constexpr size_t kFrameBlockBytes = 16 << 10;

PyObjectArenaAllocator former_arena_allocator;
// They are atomic, since a thread that ends may free its blocks without the GIL.
std::array<std::atomic<void*>, 8> spare_frame_blocks;

void* AllocateArena(void* context, size_t bytes) {
  if (bytes == kFrameBlockBytes) {
    for (auto& spare : spare_frame_blocks) {
      if (void* block = spare.load() ? spare.exchange(nullptr) : nullptr) return block;
    }
  }
  return former_arena_allocator.alloc(context, bytes);
}

void FreeArena(void* context, void* block, size_t bytes) {
  if (bytes == kFrameBlockBytes) {
    for (auto& spare : spare_frame_blocks) {
      if (void* none = nullptr; spare.compare_exchange_strong(none, block)) return;
    }
  }
  former_arena_allocator.free(context, block, bytes);
}

}  // namespace

void KeepFrameBlocks() {
  if (former_arena_allocator.alloc != nullptr) return;
  PyObject_GetArenaAllocator(&former_arena_allocator);
  PyObjectArenaAllocator keeping = {former_arena_allocator.ctx, AllocateArena, FreeArena};
  PyObject_SetArenaAllocator(&keeping);
}

}  // namespace javelin
