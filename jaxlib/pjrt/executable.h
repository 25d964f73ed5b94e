// A program compiled for one device, or partitioned over several.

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
  using Devices = std::vector<const Device*>;

  // Compiles StableHLO text. `options` is a serialized CompileOptionsProto, whose partitions are
  // assigned to `devices`. Of those, only this process's are given.
  static std::shared_ptr<Executable> Compile(Devices devices, std::string text,
                                             const std::string& options);
  // `bytes` must be what Serialize gave, on the same plugin.
  static std::shared_ptr<Executable> Deserialize(Devices devices, const std::string& bytes);

  Executable(Devices devices, PJRT_LoadedExecutable* loaded);
  Executable(const Executable&) = delete;
  ~Executable();

  const Devices& devices() const { return devices_; }
  const Client& client() const { return *devices_.front()->client; }
  size_t num_outputs() const { return num_outputs_; }

  // Starts the program, and returns results that may still be pending. Both lists hold all that is
  // the first device's, then the second's, and so on. Arguments that the program may overwrite are
  // consumed, unless their positions are listed in `preserved`.
  std::vector<std::shared_ptr<Buffer>> Launch(std::span<PJRT_Buffer* const> arguments,
                                              std::span<const int64_t> preserved) const;

  // The same program on the like devices of another client of this plugin.
  std::shared_ptr<Executable> CopyTo(const Client& other) const;
  // For callers to keep such copies in. They serialize its use.
  std::map<const Client*, std::shared_ptr<Executable>>& copies() { return copies_; }

  std::string Serialize() const;
  // An HloModuleProtoWithConfig, after partitioning and optimization.
  std::string OptimizedProgram() const;
  std::map<std::string, int64_t> MemoryStatistics() const;
  std::map<std::string, double> CostAnalysis() const;

 private:
  const Plugin& plugin() const { return client().plugin(); }

  const Devices devices_;
  PJRT_LoadedExecutable* const loaded_;
  PJRT_Executable* program_ = nullptr;
  size_t num_outputs_;
  // What it was loaded from, if it was. The CPU's plugin would serialize it without its code.
  std::string serialized_;
  std::map<const Client*, std::shared_ptr<Executable>> copies_;
};

}  // namespace javelin
