// Allocations, which fail once a card is full, and copies. Untouched pages cost the host nothing.

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "tests/gpu/mock_driver/mock.h"

namespace mock {
namespace {

constexpr size_t kCapacity = 85'049'802'752, kGranularity = 2 << 20;
constexpr int kHost = -1;

struct Region {
  char* mapping;
  size_t bytes;
  int device;
};

std::mutex mutex;
auto& regions = *new std::map<char*, Region>;
// What `cuMemCreate` has made, which has no address.
auto& physical = *new std::map<void*, Region>;
auto& bytes_in_use = *new std::map<int, size_t>;

bool Take(size_t bytes, int device) {
  Record(device == kHost ? "allocate_on_host" : "allocate", bytes);
  std::lock_guard lock(mutex);
  if (device != kHost && bytes > kCapacity - bytes_in_use[device]) return false;
  bytes_in_use[device] += bytes;
  return true;
}

int Map(char** address, size_t bytes, int device) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* mapping = mmap(nullptr, bytes + kGranularity, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (mapping == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = static_cast<char*>(mapping) + -reinterpret_cast<uintptr_t>(mapping) % kGranularity;
  std::lock_guard lock(mutex);
  regions[*address] = {static_cast<char*>(mapping), bytes, device};
  return 0;
}

int Allocate(char** address, size_t bytes, int device) {
  return Take(bytes, device) ? Map(address, bytes, device) : CUDA_ERROR_OUT_OF_MEMORY;
}

int Unmap(char* address, bool was_taken) {
  std::lock_guard lock(mutex);
  const auto found = regions.extract(address);
  if (!found) return CUDA_ERROR_INVALID_VALUE;
  const auto [mapping, bytes, device] = found.mapped();
  if (was_taken) bytes_in_use[device] -= bytes;
  return munmap(mapping, bytes + kGranularity);
}

std::atomic<bool> is_holding = false;

int Copy(const char* kind, void* to, const void* from, size_t bytes) {
  using namespace std::chrono;
  // A caller that keeps the test from releasing it gets an error in the end.
  for (const auto end = steady_clock::now() + 30s; is_holding; std::this_thread::sleep_for(1ms))
    if (steady_clock::now() > end) return CUDA_ERROR_TIMEOUT;
  Record(kind, bytes);
  std::memmove(to, from, bytes);
  return 0;
}

}  // namespace

// While copies are held, whoever starts one waits.
VISIBLE void MockHoldCopies(bool hold) { is_holding = hold; }

GIVES(cuDeviceTotalMem, size_t, kCapacity)
GIVES(cuMemGetAllocationGranularity, size_t, kGranularity)

MOCK(cuMemGetInfo, size_t* free, size_t* total) {
  std::lock_guard lock(mutex);
  *free = kCapacity - bytes_in_use[CurrentDevice()];
  *total = kCapacity;
  return 0;
}

MOCK(cuMemAlloc, char** address, size_t bytes) { return Allocate(address, bytes, CurrentDevice()); }
MOCK(cuMemHostAlloc, char** address, size_t bytes) { return Allocate(address, bytes, kHost); }
MOCK(cuMemFree, char* address) { return Unmap(address, true); }
MOCK(cuMemFreeHost, char* address) { return Unmap(address, true); }
SUCCEEDS(cuMemHostRegister)
SUCCEEDS(cuMemHostUnregister)

MOCK(cuMemHostGetDevicePointer, void** on_device, void* on_host) {
  *on_device = on_host;
  return 0;
}

// A real pool maps its free pages anew for a larger request, so it behaves as if it kept none.
CREATES(cuDeviceGetDefaultMemPool)
SUCCEEDS(cuMemPoolSetAccess)
MOCK(cuMemFreeAsync, char* address) { return Unmap(address, true); }

MOCK(cuMemAllocFromPoolAsync, char** address, size_t bytes) {
  return Allocate(address, bytes, CurrentDevice());
}

MOCK(cuMemPoolSetAttribute, CUmemoryPool, CUmemPool_attribute attribute, uint64_t* bytes) {
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) Record("release_threshold", *bytes);
  return 0;
}

MOCK(cuMemPoolGetAttribute, CUmemoryPool, CUmemPool_attribute, uint64_t* bytes) {
  std::lock_guard lock(mutex);
  *bytes = bytes_in_use[CurrentDevice()];
  return 0;
}

MOCK(cuMemAddressReserve, char** address, size_t bytes) {
  return Map(address, bytes, CurrentDevice());
}
MOCK(cuMemAddressFree, char* address) { return Unmap(address, false); }
SUCCEEDS(cuMemMap)
SUCCEEDS(cuMemUnmap)
SUCCEEDS(cuMemSetAccess)

MOCK(cuMemCreate, void** handle, size_t bytes, const CUmemAllocationProp* properties) {
  if (!Take(bytes, properties->location.id)) return CUDA_ERROR_OUT_OF_MEMORY;
  std::lock_guard lock(mutex);
  physical[*handle = NewHandle()] = {nullptr, bytes, properties->location.id};
  return 0;
}

MOCK(cuMemRelease, void* handle) {
  std::lock_guard lock(mutex);
  const auto found = physical.extract(handle);
  if (!found) return CUDA_ERROR_INVALID_VALUE;
  bytes_in_use[found.mapped().device] -= found.mapped().bytes;
  return 0;
}

// A module's constant, of a size that is not known without reading the module.
MOCK(cuModuleGetGlobal, char** address, size_t* bytes) {
  constexpr size_t kLargest = 1 << 20;
  if (bytes) *bytes = kLargest;
  return address ? Map(address, kLargest, CurrentDevice()) : 0;
}

MOCK(cuPointerGetAttribute, void* value, CUpointer_attribute attribute, char* address) {
  std::lock_guard lock(mutex);
  auto found = regions.upper_bound(address);
  if (found == regions.begin()) return CUDA_ERROR_INVALID_VALUE;
  const auto& [start, region] = *--found;
  if (address > start + region.bytes) return CUDA_ERROR_INVALID_VALUE;
  const int device = std::max(region.device, 0);
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) {
    *static_cast<CUcontext*>(value) = ContextOf(device);
  } else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
    *static_cast<int*>(value) = region.device == kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  } else {
    *static_cast<int*>(value) = attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? device : 0;
  }
  return 0;
}

MOCK(cuPointerGetAttributes, unsigned count, CUpointer_attribute* attributes, void** values,
     char* address) {
  for (unsigned i = 0; i < count; ++i) {
    // Unlike the function for one attribute, this takes an unknown address for the host's.
    if (MockcuPointerGetAttribute(values[i], attributes[i], address))
      *static_cast<int*>(values[i]) = 0;
  }
  return 0;
}

#define COPIES(name, kind) \
  MOCK(name, void* to, const void* from, size_t bytes) { return Copy(kind, to, from, bytes); }

COPIES(cuMemcpyHtoD, "upload")
COPIES(cuMemcpyHtoDAsync, "upload")
COPIES(cuMemcpyDtoH, "download")
COPIES(cuMemcpyDtoHAsync, "download")
COPIES(cuMemcpyDtoD, "copy")
COPIES(cuMemcpyDtoDAsync, "copy")
COPIES(cuMemcpyAsync, "copy")

MOCK(cuMemcpyPeerAsync, void* to, CUcontext, const void* from, CUcontext, size_t bytes) {
  return Copy("copy", to, from, bytes);
}

// Like kernels, these do nothing.
SUCCEEDS(cuMemsetD8)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuMemsetD32)
SUCCEEDS(cuMemsetD32Async)

}  // namespace mock
