// The runtime, by which CUB's kernels are launched, and NVML, cuBLAS, cuFFT and cuSOLVER.

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/gpu/mock_driver/mock.h"

namespace mock {

CREATES(cudaGetFuncBySymbol)
GIVES(cudaRuntimeGetVersion, int, 13000)
GIVES(cudaDriverGetVersion, int, Setting("MOCK_DRIVER_VERSION", 13000))
GIVES(cudaGetDevice, int, std::max(CurrentDevice(), 0))
GIVES(cudaGetDeviceProperties, cudaDeviceProp, (cudaDeviceProp{.major = 9}))
GIVES(cudaGetDeviceCount, int, Setting("MOCK_DEVICES", 1))
GIVES(cudaFuncGetAttributes, cudaFuncAttributes,
      (cudaFuncAttributes{.maxThreadsPerBlock = 1024, .ptxVersion = 90, .binaryVersion = 90}))
GIVES(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 2)
SUCCEEDS(__cudaGetKernel)
SUCCEEDS(__cudaLaunchKernel)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaLaunchKernel)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaPeekAtLastError)

MOCK(cudaDeviceGetAttribute, int* value, CUdevice_attribute attribute, int device) {
  return cuDeviceGetAttribute(value, attribute, device);
}

constexpr int kNvmlNotSupported = 3;

SUCCEEDS(nvmlInit_v2)
VISIBLE const char* nvmlErrorString() { return "from the mock driver"; }
MOCK(nvmlDeviceGetGpuFabricInfoV) { return kNvmlNotSupported; }
MOCK(nvmlSystemGetConfComputeState) { return kNvmlNotSupported; }
MOCK(nvmlDeviceGetMigMode) { return kNvmlNotSupported; }
MOCK(nvmlDeviceGetNvLinkState) { return kNvmlNotSupported; }

// The plugin asks for one field, the number of NVLinks.
MOCK(nvmlDeviceGetFieldValues, void*, int, void* field) {
  struct Field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    unsigned long long value;
  };
  constexpr int kUnsignedInt = 1;
  *static_cast<Field*>(field) = {.type = kUnsignedInt};
  return 0;
}

MOCK(nvmlDeviceGetHandleByPciBusId_v2, const char*, void** device) {
  *device = NewHandle();
  return 0;
}

MOCK(nvmlSystemGetDriverVersion, char* version, unsigned size) {
  std::snprintf(version, size, "580.65.06");
  return 0;
}

MOCK(nvmlDeviceGetCurrPcieLinkGeneration, void*, unsigned* generation) {
  *generation = 5;
  return 0;
}

MOCK(nvmlDeviceGetCurrPcieLinkWidth, void*, unsigned* lanes) {
  *lanes = 16;
  return 0;
}

CREATES(cublasCreate_v2)
CREATES(cublasLtCreate)
CREATES(cublasLtMatmulDescCreate)
CREATES(cublasLtMatmulPreferenceCreate)
CREATES(cublasLtMatrixLayoutCreate)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasGetPointerMode_v2)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasStrsm_v2)
SUCCEEDS(cublasLtDestroy)
SUCCEEDS(cublasLtMatmul)
SUCCEEDS(cublasLtMatmulDescDestroy)
SUCCEEDS(cublasLtMatmulDescSetAttribute)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasLtMatrixLayoutDestroy)
SUCCEEDS(cublasLtMatrixLayoutSetAttribute)

MOCK(cublasLtMatrixLayoutGetAttribute, void*, int, void* value, size_t bytes) {
  std::memset(value, 0, bytes);
  return 0;
}

MOCK(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int,
     cublasLtMatmulHeuristicResult_t* results, int* count) {
  *results = {};
  *count = 1;
  return 0;
}

MOCK(cublasLtGetVersion) { return 130100; }

GIVES(cufftCreate, int, 1)
SUCCEEDS(cufftDestroy)
SUCCEEDS(cufftExecC2C)
SUCCEEDS(cufftExecC2R)
SUCCEEDS(cufftExecR2C)
SUCCEEDS(cufftSetAutoAllocation)
SUCCEEDS(cufftSetStream)
SUCCEEDS(cufftSetWorkArea)

MOCK(cufftMakePlanMany64, int, int, void*, void*, int64_t, int64_t, void*, int64_t, int64_t, int,
     int64_t, size_t* workspace) {
  *workspace = 0;
  return 0;
}

// Enough for our LU factorization of one matrix. The stand-in has all that our kernels call.
CREATES(cusolverDnCreate)
CREATES(cusolverDnCreateParams)
SUCCEEDS(cusolverDnSetStream)
SUCCEEDS(cusolverDnXgetrf)

MOCK(cusolverDnXgetrf_bufferSize, void*, void*, int64_t, int64_t, int, void*, int64_t, int,
     size_t* on_device, size_t* on_host) {
  *on_device = 1 << 20;
  *on_host = 0;
  return 0;
}

}  // namespace mock
