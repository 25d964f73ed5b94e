// Streams, events, kernels and graphs.

#include "tests/gpu/mock_driver/mock.h"

namespace mock {

CREATES(cuStreamCreate)
CREATES(cuStreamCreateWithPriority)
SUCCEEDS(cuStreamDestroy)
SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent)

MOCK(cuStreamIsCapturing, CUstream, CUstreamCaptureStatus* status) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return 0;
}

thread_local CUgraph captured;

MOCK(cuStreamBeginCaptureToGraph, CUstream, CUgraph graph) {
  captured = graph;
  return 0;
}

MOCK(cuStreamEndCapture, CUstream, CUgraph* graph) {
  *graph = captured;
  return 0;
}

MOCK(cuLaunchHostFunc, CUstream, CUhostFn function, void* argument) {
  function(argument);
  return 0;
}

CREATES(cuEventCreate)
SUCCEEDS(cuEventDestroy)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
GIVES(cuEventElapsedTime, float, 1)

CREATES(cuModuleLoadData)
CREATES(cuModuleLoadDataEx)
CREATES(cuModuleLoadFatBinary)
SUCCEEDS(cuModuleUnload)
CREATES(cuModuleGetFunction)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuLaunchKernelEx)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessor, int, 2)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 2)

MOCK(cuFuncGetAttribute, int* value, CUfunction_attribute attribute) {
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024
           : attribute == CU_FUNC_ATTRIBUTE_NUM_REGS            ? 32
                                                                : 0;
  return 0;
}

CREATES(cuGraphCreate)
CREATES(cuGraphInstantiate)
CREATES(cuGraphAddChildGraphNode)
CREATES(cuGraphAddEmptyNode)
CREATES(cuGraphAddKernelNode)
CREATES(cuGraphAddNode)
CREATES(cuGraphAddMemcpyNode)
CREATES(cuGraphAddMemsetNode)
SUCCEEDS(cuGraphDestroy)
SUCCEEDS(cuGraphExecDestroy)
SUCCEEDS(cuGraphExecChildGraphNodeSetParams)
SUCCEEDS(cuGraphExecKernelNodeSetParams)
SUCCEEDS(cuGraphExecMemcpyNodeSetParams)
SUCCEEDS(cuGraphExecMemsetNodeSetParams)
SUCCEEDS(cuGraphLaunch)

MOCK(cuGraphNodeGetType, CUgraphNode, CUgraphNodeType* type) {
  *type = CU_GRAPH_NODE_TYPE_KERNEL;
  return 0;
}

MOCK(cuGraphGetRootNodes, CUgraph, CUgraphNode*, size_t* count) {
  *count = 1;
  return 0;
}

MOCK(cuGraphGetNodes, CUgraph, CUgraphNode*, size_t* count) {
  *count = 1;
  return 0;
}

}  // namespace mock
