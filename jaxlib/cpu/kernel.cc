#include "jaxlib/cpu/kernel.h"

#include <atomic>
#include <cmath>
#include <cstdio>

#include "jaxlib/cpu/fork.h"
#include "jaxlib/cpu/threads.h"
#include "xla/ffi/api/ffi.h"

namespace javelin {
namespace {

namespace ffi = xla::ffi;

auto& Registry() {
  static auto* kernels = new std::map<std::string, const Kernel*, std::less<>>;
  return *kernels;
}

std::atomic<double> memory_limit = INFINITY;

Tensor AsTensor(const ffi::AnyBuffer& buffer) {
  return {buffer.untyped_data(),
          static_cast<XLA_FFI_DataType>(buffer.element_type()),
          {buffer.dimensions().begin(), buffer.dimensions().size()},
          static_cast<int64_t>(buffer.size_bytes())};
}

ffi::Error RunCustomCall(ffi::RemainingArgs operands, ffi::RemainingRets results,
                         std::string_view name, ffi::Span<const int64_t> options) {
  // Their options hold an address, which the text of a program must not choose.
  if (name == "foreign" || name == "numpy_loop")
    return ffi::Error::InvalidArgument("Only Javelin's own compiler calls this kernel.");
  try {
    Call call{.options = {options.begin(), options.size()}};
    call.operands.reserve(operands.size());
    call.results.reserve(results.size());
    for (size_t i = 0; i < operands.size(); ++i)
      call.operands.push_back(AsTensor(*operands.get<ffi::AnyBuffer>(i)));
    for (size_t i = 0; i < results.size(); ++i)
      call.results.push_back(AsTensor(**results.get<ffi::AnyBuffer>(i)));
    Kernel::Named(name).Run(call);
    return ffi::Error::Success();
  } catch (const OutOfMemory& error) {
    return {ffi::ErrorCode::kResourceExhausted, std::string(name) + ": " + error.what()};
  } catch (const std::exception& error) {
    return ffi::Error::Internal(std::string(name) + ": " + error.what());
  }
}

XLA_FFI_DEFINE_HANDLER(kHandler, RunCustomCall,
                       ffi::Ffi::Bind()
                           .RemainingArgs()
                           .RemainingRets()
                           .Attr<std::string_view>("kernel")
                           .Attr<ffi::Span<const int64_t>>("options"));

}  // namespace

Kernel::Kernel(const char* name, void (*function)(const Call&)) : function_(function) {
  Registry()[name] = this;
}

void Kernel::Run(const Call& call) const {
  WorkInFlight work;
  const SubnormalMode mode(false);
  try {
    function_(call);
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("Its workspace cannot be allocated.");
  }
}

const std::map<std::string, const Kernel*, std::less<>>& Kernel::All() { return Registry(); }

const Kernel& Kernel::Named(std::string_view name) {
  auto found = Registry().find(name);
  if (found == Registry().end()) throw std::invalid_argument("There is no kernel of this name.");
  return *found->second;
}

XLA_FFI_Handler* Kernel::Handler() { return kHandler; }

void SetMemoryLimit(double bytes) { memory_limit = bytes; }

void RequireMemory(const Call& call, double more_bytes) {
  const double limit = memory_limit;
  double bytes = more_bytes;
  for (const auto* tensors : {&call.operands, &call.results})
    for (const Tensor& tensor : *tensors) bytes += tensor.bytes;
  if (bytes <= limit) return;
  char message[160];
  std::snprintf(message, sizeof message,
                "It needs %.1f GB for operands, results and workspace, and the memory is %.1f GB.",
                bytes / 1e9, limit / 1e9);
  throw OutOfMemory(message);
}

}  // namespace javelin
