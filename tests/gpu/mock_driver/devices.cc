// Devices and their contexts. MOCK_DEVICES says how many there are.

#include <cstdio>
#include <map>
#include <vector>

#include "tests/gpu/mock_driver/mock.h"

namespace mock {
namespace {

constexpr uintptr_t kFirstContext = 0x100, kContextSpacing = 16;

thread_local CUcontext current = nullptr;
thread_local std::vector<CUcontext> pushed;

// Those of an H100 SXM5. The others are zero.
constexpr std::pair<CUdevice_attribute, int> kAttributes[] = {
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 52428800},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 2147483647},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 49152},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
    {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
};

}  // namespace

CUcontext ContextOf(int device) {
  return reinterpret_cast<CUcontext>(kFirstContext + kContextSpacing * device);
}

int CurrentDevice() {
  return current ? (reinterpret_cast<uintptr_t>(current) - kFirstContext) / kContextSpacing : -1;
}

SUCCEEDS(cuInit)
GIVES(cuDriverGetVersion, int, Setting("MOCK_DRIVER_VERSION", 13000))
GIVES(cuDeviceGetCount, int, Setting("MOCK_DEVICES", 1))
GIVES(cuDeviceCanAccessPeer, int, 1)

MOCK(cuGetErrorName, CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN";
  return 0;
}

MOCK(cuGetErrorString, CUresult, const char** text) {
  *text = "from the mock driver";
  return 0;
}

MOCK(cuDeviceGet, CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < Setting("MOCK_DEVICES", 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

MOCK(cuDeviceGetName, char* name, int size) {
  std::snprintf(name, size, "NVIDIA H100 80GB HBM3");
  return 0;
}

MOCK(cuDeviceGetPCIBusId, char* name, int size, CUdevice device) {
  std::snprintf(name, size, "0000:%02x:00.0", 0xe0 + device);
  return 0;
}

MOCK(cuDeviceGetAttribute, int* value, CUdevice_attribute wanted) {
  *value = wanted == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED && Setting("MOCK_POOLS", 1);
  for (const auto& [attribute, known] : kAttributes)
    if (attribute == wanted) *value = known;
  return 0;
}

MOCK(cuDevicePrimaryCtxGetState, CUdevice, unsigned* flags, int* is_active) {
  *flags = *is_active = 0;
  return 0;
}

MOCK(cuDevicePrimaryCtxRetain, CUcontext* context, CUdevice device) {
  *context = ContextOf(device);
  return 0;
}

SUCCEEDS(cuDevicePrimaryCtxRelease)
SUCCEEDS(cuDevicePrimaryCtxSetFlags)
SUCCEEDS(cuCtxEnablePeerAccess)
SUCCEEDS(cuCtxSynchronize)
GIVES(cuCtxGetCurrent, CUcontext, current)

MOCK(cuCtxSetCurrent, CUcontext context) {
  current = context;
  return 0;
}

MOCK(cuCtxPushCurrent, CUcontext context) {
  pushed.push_back(current);
  current = context;
  return 0;
}

MOCK(cuCtxPopCurrent, CUcontext* context) {
  if (pushed.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  if (context) *context = current;
  current = pushed.back();
  pushed.pop_back();
  return 0;
}

MOCK(cuCtxGetDevice, CUdevice* device) {
  *device = CurrentDevice();
  return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

MOCK(cuCtxGetStreamPriorityRange, int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return 0;
}

}  // namespace mock
