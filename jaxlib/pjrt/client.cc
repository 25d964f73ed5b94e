#include "jaxlib/pjrt/client.h"

namespace javelin {

Client::Client(const std::string& plugin_path, const std::map<std::string, int64_t>& options)
    : plugin_(plugin_path) {
  std::vector<PJRT_NamedValue> values;
  for (const auto& [name, value] : options) {
    values.push_back({.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                      .name = name.data(),
                      .name_size = name.size(),
                      .type = PJRT_NamedValue_kInt64,
                      .int64_value = value,
                      .value_size = 1});
  }
  PJRT_ARGS(PJRT_Client_Create, create);
  create.create_options = values.data();
  create.num_options = values.size();
  plugin_.Check(plugin_->PJRT_Client_Create(&create));
  handle_ = create.client;

  PJRT_ARGS(PJRT_Client_PlatformName, name);
  name.client = handle_;
  plugin_.Check(plugin_->PJRT_Client_PlatformName(&name));
  platform_.assign(name.platform_name, name.platform_name_size);

  PJRT_ARGS(PJRT_Client_AddressableDevices, list);
  list.client = handle_;
  plugin_.Check(plugin_->PJRT_Client_AddressableDevices(&list));
  for (size_t i = 0; i < list.num_addressable_devices; ++i) {
    devices_.push_back(Describe(list.addressable_devices[i]));
  }
}

Device Client::Describe(PJRT_Device* device) const {
  PJRT_ARGS(PJRT_Device_GetDescription, description);
  description.device = device;
  plugin_.Check(plugin_->PJRT_Device_GetDescription(&description));

  PJRT_ARGS(PJRT_DeviceDescription_Id, id);
  PJRT_ARGS(PJRT_DeviceDescription_ProcessIndex, process);
  PJRT_ARGS(PJRT_DeviceDescription_Kind, kind);
  id.device_description = process.device_description = kind.device_description =
      description.device_description;
  plugin_.Check(plugin_->PJRT_DeviceDescription_Id(&id));
  plugin_.Check(plugin_->PJRT_DeviceDescription_ProcessIndex(&process));
  plugin_.Check(plugin_->PJRT_DeviceDescription_Kind(&kind));
  return {this, device, id.id, process.process_index, {kind.device_kind, kind.device_kind_size}};
}

}  // namespace javelin
