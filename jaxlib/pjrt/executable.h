// A program compiled for one device.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jaxlib/pjrt/buffer.h"

namespace javelin {

class Executable {
 public:
  // Compiles StableHLO text. `options` is a serialized CompileOptionsProto.
  Executable(const Device& device, std::string text, const std::string& options);
  Executable(const Executable&) = delete;
  ~Executable();

  const Device& device() const { return device_; }
  size_t num_outputs() const { return num_outputs_; }

  // Starts the program, and returns results that may still be pending. Arguments that the program
  // may overwrite are consumed, unless their positions are listed in `preserved`.
  std::vector<std::shared_ptr<Buffer>> Launch(std::span<PJRT_Buffer* const> arguments,
                                              std::span<const int64_t> preserved) const;

  std::map<std::string, int64_t> MemoryStatistics() const;
  std::map<std::string, double> CostAnalysis() const;

 private:
  const Plugin& plugin() const { return device_.client->plugin(); }

  const Device& device_;
  PJRT_LoadedExecutable* loaded_ = nullptr;
  PJRT_Executable* program_ = nullptr;
  size_t num_outputs_;
};

}  // namespace javelin
