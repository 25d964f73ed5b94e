// A PJRT client and its devices.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jaxlib/pjrt/key_value_store.h"
#include "jaxlib/pjrt/plugin.h"
#include "jaxlib/pjrt/traffic.h"

namespace javelin {

class Client;

struct Device {
  const Client* client;
  PJRT_Device* handle;
  int id;
  int process_index;
  std::string kind;

  // What the plugin says of it, such as a GPU's compute capability.
  NamedValues Attributes() const;
  // The number by which the vendor's driver knows a device of this process.
  int HardwareId() const;
  // Nothing if the plugin keeps no statistics.
  std::optional<std::map<std::string, int64_t>> MemoryStatistics() const;
  // The stream on which other libraries say that their memory is filled. Zero if there is none.
  intptr_t StreamForImports() const;
};

// A client is never destroyed: buffers and running programs refer to it until the process ends.
class Client {
 public:
  // `store` is null unless the client is to span processes.
  Client(const std::string& plugin_path, const NamedValues& options, bool shares_host_memory,
         std::unique_ptr<KeyValueStore> store);
  Client(const Client&) = delete;

  const Plugin& plugin() const { return plugin_; }
  PJRT_Client* handle() const { return handle_; }
  const std::string& platform() const { return platform_; }
  std::string PlatformVersion() const;
  int process_index() const { return process_index_; }
  // Those of all processes.
  const std::vector<Device>& devices() const { return devices_; }

  // Whether device memory can be read and written by the host directly.
  bool shares_host_memory() const { return shares_host_memory_; }

  Traffic& traffic() const { return traffic_; }

 private:
  Device Describe(PJRT_Device* device) const;

  Plugin plugin_;
  const bool shares_host_memory_;
  std::unique_ptr<KeyValueStore> store_;
  PJRT_Client* handle_;
  int process_index_;
  std::string platform_;
  std::vector<Device> devices_;
  mutable Traffic traffic_;
};

}  // namespace javelin
