// cuDNN, which takes every graph and has one engine for it. MOCK_CUDNN_VERSION is its version.

#include <cstring>

#include "tests/gpu/mock_driver/mock.h"

namespace mock {

CREATES(cudnnCreate)
SUCCEEDS(cudnnBackendDestroyDescriptor)
SUCCEEDS(cudnnBackendExecute)
SUCCEEDS(cudnnBackendFinalize)
SUCCEEDS(cudnnBackendSetAttribute)
SUCCEEDS(cudnnDestroy)
SUCCEEDS(cudnnGraphVersionCheck)
SUCCEEDS(cudnnOpsVersionCheck)
SUCCEEDS(cudnnSetStream)
GIVES(cudnnGetLastErrorString, char, 0)
MOCK(cudnnGetVersion) { return Setting("MOCK_CUDNN_VERSION", 92900); }

MOCK(cudnnGetProperty, int part, int* value) {
  const int version = MockcudnnGetVersion();
  *value = part == 0 ? version / 10000 : part == 1 ? version / 100 % 100 : version % 100;
  return 0;
}

// What its front end calls to warm a graph up.
CREATES(cudaMalloc)
SUCCEEDS(cudaFree)
SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaStreamBeginCapture)
SUCCEEDS(cudaStreamEndCapture)

// Given a null stream, the front end would make one of its own.
MOCK(cudnnGetStream, void*, void** stream) {
  *stream = NewHandle();
  return 0;
}

MOCK(cudaStreamIsCapturing, CUstream stream, CUstreamCaptureStatus* status) {
  return cuStreamIsCapturing(stream, status);
}

MOCK(cudnnBackendCreateDescriptor, int, void** descriptor) {
  *descriptor = NewHandle();
  return 0;
}

MOCK(cudnnBackendGetAttribute, void*, int name, int type, int64_t room, int64_t* count,
     void* values) {
  // Of cudnnBackendAttributeType_t and cudnnBackendAttributeName_t.
  constexpr int kInt64 = 3, kDescriptor = 15, kInt32 = 23, kText = 24;
  constexpr int kChosenKnobs = 302, kKnobs = 1302, kLayouts = 1304;
  const bool is_list = name == kChosenKnobs || name == kKnobs || name == kLayouts;
  if (count) *count = type == kText ? sizeof "{}" : type == kDescriptor && !is_list;
  if (values && type == kInt64) std::memset(values, 0, room * sizeof(int64_t));
  if (values && type == kInt32) std::memset(values, 0, room * sizeof(int32_t));
  if (values && type == kText) std::strcpy(static_cast<char*>(values), "{}");
  return 0;
}

}  // namespace mock
