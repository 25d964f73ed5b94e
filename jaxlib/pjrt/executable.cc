#include "jaxlib/pjrt/executable.h"

#include <atomic>
#include <string_view>

namespace javelin {

std::shared_ptr<Executable> Executable::Compile(Devices devices, std::string text,
                                                const std::string& options) {
  const Client& client = *devices.at(0)->client;
  client.plugin().CheckNotForked();
  if (options.empty()) throw RuntimeError("Compile options must not be empty.");  // XLA aborts.
  constexpr std::string_view kFormat = "mlir";
  PJRT_Program program{.struct_size = PJRT_Program_STRUCT_SIZE,
                       .code = text.data(),
                       .code_size = text.size(),
                       .format = kFormat.data(),
                       .format_size = kFormat.size()};
  PJRT_ARGS(PJRT_Client_Compile, compile);
  compile.client = client.handle();
  compile.program = &program;
  compile.compile_options = options.data();
  compile.compile_options_size = options.size();
  client.plugin().Check(client.plugin()->PJRT_Client_Compile(&compile));
  return std::make_shared<Executable>(std::move(devices), compile.executable);
}

std::shared_ptr<Executable> Executable::Deserialize(Devices devices, const std::string& bytes) {
  const Client& client = *devices.at(0)->client;
  client.plugin().CheckNotForked();
  PJRT_ARGS(PJRT_Executable_DeserializeAndLoad, args);
  args.client = client.handle();
  args.serialized_executable = bytes.data();
  args.serialized_executable_size = bytes.size();
  client.plugin().Check(client.plugin()->PJRT_Executable_DeserializeAndLoad(&args));
  auto executable = std::make_shared<Executable>(std::move(devices), args.loaded_executable);
  if (client.shares_host_memory()) executable->serialized_ = bytes;
  return executable;
}

std::shared_ptr<Executable> Executable::CopyTo(const Client& other) const {
  Devices devices;
  for (const Device* device : devices_) {
    devices.push_back(&other.devices().at(device - client().devices().data()));
  }
  return Deserialize(std::move(devices), Serialize());
}

Executable::Executable(Devices devices, PJRT_LoadedExecutable* loaded)
    : devices_(std::move(devices)), loaded_(loaded) {
  PJRT_ARGS(PJRT_LoadedExecutable_GetExecutable, get);
  get.loaded_executable = loaded_;
  plugin().Check(plugin()->PJRT_LoadedExecutable_GetExecutable(&get));
  program_ = get.executable;

  PJRT_ARGS(PJRT_Executable_NumOutputs, outputs);
  outputs.executable = program_;
  plugin().Check(plugin()->PJRT_Executable_NumOutputs(&outputs));
  num_outputs_ = outputs.num_outputs;
}

Executable::~Executable() {
  if (plugin().was_forked()) return;
  PJRT_ARGS(PJRT_Executable_Destroy, program);
  program.executable = program_;
  plugin().Discard(plugin()->PJRT_Executable_Destroy(&program));
  PJRT_ARGS(PJRT_LoadedExecutable_Destroy, loaded);
  loaded.executable = loaded_;
  plugin().Discard(plugin()->PJRT_LoadedExecutable_Destroy(&loaded));
}

std::vector<std::shared_ptr<Buffer>> Executable::Launch(std::span<PJRT_Buffer* const> arguments,
                                                        std::span<const int64_t> preserved) const {
  plugin().CheckNotForked();
  PJRT_ExecuteOptions options{.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
  options.non_donatable_input_indices = preserved.data();
  options.num_non_donatable_input_indices = preserved.size();
  // Collectives on the CPU find their partners by this number, also across clients.
  static std::atomic<uint32_t> launches = 0;
  if (devices_.size() > 1 && client().shares_host_memory())
    options.launch_id = ++launches % INT32_MAX;

  size_t count = devices_.size(), num_arguments = arguments.size() / count;
  std::vector<PJRT_Buffer*> outputs(count * num_outputs_);
  std::vector<PJRT_Buffer* const*> argument_lists(count);
  std::vector<PJRT_Buffer**> output_lists(count);
  for (size_t i = 0; i < count; ++i) {
    argument_lists[i] = arguments.data() + i * num_arguments;
    output_lists[i] = outputs.data() + i * num_outputs_;
  }
  PJRT_ARGS(PJRT_LoadedExecutable_Execute, args);
  args.executable = loaded_;
  args.options = &options;
  args.argument_lists = argument_lists.data();
  args.num_devices = count;
  args.num_args = num_arguments;
  args.output_lists = output_lists.data();
  args.execute_device = count == 1 ? devices_.front()->handle : nullptr;
  plugin().Check(plugin()->PJRT_LoadedExecutable_Execute(&args));

  std::vector<std::shared_ptr<Buffer>> results;
  results.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.push_back(std::make_shared<Buffer>(*devices_[i / num_outputs_], outputs[i]));
  }
  return results;
}

std::string Executable::Serialize() const {
  if (!serialized_.empty()) return serialized_;
  PJRT_ARGS(PJRT_Executable_Serialize, args);
  args.executable = program_;
  plugin().Check(plugin()->PJRT_Executable_Serialize(&args));
  std::string bytes(args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_executable_deleter(args.serialized_executable);
  return bytes;
}

std::string Executable::OptimizedProgram() const {
  PJRT_Program program{.struct_size = PJRT_Program_STRUCT_SIZE};
  PJRT_ARGS(PJRT_Executable_OptimizedProgram, args);
  args.executable = program_;
  args.program = &program;
  plugin().Check(plugin()->PJRT_Executable_OptimizedProgram(&args));  // Gives only the size.
  std::string bytes(program.code_size, '\0');
  program.code = bytes.data();
  plugin().Check(plugin()->PJRT_Executable_OptimizedProgram(&args));
  return bytes;
}

std::map<std::string, int64_t> Executable::MemoryStatistics() const {
  PJRT_ARGS(PJRT_Executable_GetCompiledMemoryStats, args);
  args.executable = program_;
  plugin().Check(plugin()->PJRT_Executable_GetCompiledMemoryStats(&args));
  return {{"generated_code_size_in_bytes", args.generated_code_size_in_bytes},
          {"argument_size_in_bytes", args.argument_size_in_bytes},
          {"output_size_in_bytes", args.output_size_in_bytes},
          {"alias_size_in_bytes", args.alias_size_in_bytes},
          {"temp_size_in_bytes", args.temp_size_in_bytes}};
}

std::map<std::string, double> Executable::CostAnalysis() const {
  PJRT_ARGS(PJRT_Executable_GetCostAnalysis, args);
  args.executable = program_;
  plugin().Check(plugin()->PJRT_Executable_GetCostAnalysis(&args));
  std::map<std::string, double> costs;
  for (const PJRT_NamedValue& value : std::span(args.properties, args.num_properties)) {
    if (value.type == PJRT_NamedValue_kFloat) {
      costs[{value.name, value.name_size}] = value.float_value;
    }
  }
  return costs;
}

}  // namespace javelin
