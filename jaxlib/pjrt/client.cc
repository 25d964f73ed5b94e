#include "jaxlib/pjrt/client.h"

#include <span>

#include "xla/pjrt/c/pjrt_c_api_stream_extension.h"

namespace javelin {
namespace {

// The result points into `name` and `value`.
PJRT_NamedValue Named(const std::string& name, const Value& value) {
  PJRT_NamedValue named{.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                        .name = name.data(),
                        .name_size = name.size(),
                        .value_size = 1};
  if (auto* truth = std::get_if<bool>(&value)) {
    named.type = PJRT_NamedValue_kBool;
    named.bool_value = *truth;
  } else if (auto* integer = std::get_if<int64_t>(&value)) {
    named.type = PJRT_NamedValue_kInt64;
    named.int64_value = *integer;
  } else if (auto* real = std::get_if<float>(&value)) {
    named.type = PJRT_NamedValue_kFloat;
    named.float_value = *real;
  } else if (auto* text = std::get_if<std::string>(&value)) {
    named.type = PJRT_NamedValue_kString;
    named.string_value = text->data();
    named.value_size = text->size();
  } else {
    const auto& list = std::get<std::vector<int64_t>>(value);
    named.type = PJRT_NamedValue_kInt64List;
    named.int64_array_value = list.data();
    named.value_size = list.size();
  }
  return named;
}

}  // namespace

NamedValues Device::Attributes() const {
  const Plugin& plugin = client->plugin();
  PJRT_ARGS(PJRT_Device_GetDescription, description);
  description.device = handle;
  plugin.Check(plugin->PJRT_Device_GetDescription(&description));
  PJRT_ARGS(PJRT_DeviceDescription_Attributes, args);
  args.device_description = description.device_description;
  plugin.Check(plugin->PJRT_DeviceDescription_Attributes(&args));
  return ValuesOf({args.attributes, args.num_attributes});
}

int Device::HardwareId() const {
  PJRT_ARGS(PJRT_Device_LocalHardwareId, args);
  args.device = handle;
  client->plugin().Check(client->plugin()->PJRT_Device_LocalHardwareId(&args));
  return args.local_hardware_id;
}

std::optional<std::map<std::string, int64_t>> Device::MemoryStatistics() const {
  PJRT_ARGS(PJRT_Device_MemoryStats, args);
  args.device = handle;
  if (PJRT_Error* error = client->plugin()->PJRT_Device_MemoryStats(&args)) {
    client->plugin().Discard(error);
    return std::nullopt;
  }
  std::map<std::string, int64_t> statistics = {{"bytes_in_use", args.bytes_in_use}};
#define ADD_IF_SET(name) \
  if (args.name##_is_set) statistics[#name] = args.name
  ADD_IF_SET(peak_bytes_in_use);
  ADD_IF_SET(num_allocs);
  ADD_IF_SET(largest_alloc_size);
  ADD_IF_SET(bytes_limit);
  ADD_IF_SET(bytes_reserved);
  ADD_IF_SET(peak_bytes_reserved);
  ADD_IF_SET(bytes_reservable_limit);
  ADD_IF_SET(largest_free_block_bytes);
  ADD_IF_SET(pool_bytes);
  ADD_IF_SET(peak_pool_bytes);
#undef ADD_IF_SET
  return statistics;
}

intptr_t Device::StreamForImports() const {
  const PJRT_Extension_Base* extension = client->plugin().Extension(PJRT_Extension_Type_Stream);
  if (extension == nullptr) return 0;
  PJRT_ARGS(PJRT_Get_Stream_For_External_Ready_Events, args);
  args.device = handle;
  client->plugin().Check(
      reinterpret_cast<const PJRT_Stream_Extension*>(extension)->get_stream(&args));
  return args.stream;
}

Client::Client(const std::string& plugin_path, const NamedValues& options, bool shares_host_memory,
               std::unique_ptr<KeyValueStore> store)
    : plugin_(plugin_path), shares_host_memory_(shares_host_memory), store_(std::move(store)) {
  std::vector<PJRT_NamedValue> values;
  for (const auto& [name, value] : options) values.push_back(Named(name, value));
  PJRT_ARGS(PJRT_Client_Create, create);
  create.create_options = values.data();
  create.num_options = values.size();
  if (store_) store_->OfferTo(create);
  plugin_.Check(plugin_->PJRT_Client_Create(&create));
  handle_ = create.client;

  PJRT_ARGS(PJRT_Client_PlatformName, name);
  name.client = handle_;
  plugin_.Check(plugin_->PJRT_Client_PlatformName(&name));
  platform_.assign(name.platform_name, name.platform_name_size);

  PJRT_ARGS(PJRT_Client_ProcessIndex, process);
  process.client = handle_;
  plugin_.Check(plugin_->PJRT_Client_ProcessIndex(&process));
  process_index_ = process.process_index;

  PJRT_ARGS(PJRT_Client_Devices, list);
  list.client = handle_;
  plugin_.Check(plugin_->PJRT_Client_Devices(&list));
  for (PJRT_Device* device : std::span(list.devices, list.num_devices)) {
    devices_.push_back(Describe(device));
  }
}

std::string Client::PlatformVersion() const {
  PJRT_ARGS(PJRT_Client_PlatformVersion, args);
  args.client = handle_;
  plugin_.Check(plugin_->PJRT_Client_PlatformVersion(&args));
  return {args.platform_version, args.platform_version_size};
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
