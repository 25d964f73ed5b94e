// A PJRT client and its devices.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "jaxlib/pjrt/plugin.h"

namespace javelin {

class Client;

struct Device {
  const Client* client;
  PJRT_Device* handle;
  int id;
  int process_index;
  std::string kind;
};

// A client is never destroyed: buffers and running programs refer to it until the process ends.
class Client {
 public:
  Client(const std::string& plugin_path, const std::map<std::string, int64_t>& options);
  Client(const Client&) = delete;

  const Plugin& plugin() const { return plugin_; }
  PJRT_Client* handle() const { return handle_; }
  const std::string& platform() const { return platform_; }
  const std::vector<Device>& devices() const { return devices_; }

  // Whether device memory can be read and written by the host directly.
  bool shares_host_memory() const { return platform_ == "cpu"; }

 private:
  Device Describe(PJRT_Device* device) const;

  Plugin plugin_;
  PJRT_Client* handle_;
  std::string platform_;
  std::vector<Device> devices_;
};

}  // namespace javelin
