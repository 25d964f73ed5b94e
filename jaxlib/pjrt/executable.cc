#include "jaxlib/pjrt/executable.h"

#include <string_view>

namespace javelin {

Executable::Executable(const Device& device, std::string text, const std::string& options)
    : device_(device) {
  if (options.empty()) throw RuntimeError("Compile options must not be empty.");  // XLA aborts.
  constexpr std::string_view kFormat = "mlir";
  PJRT_Program program{.struct_size = PJRT_Program_STRUCT_SIZE,
                       .code = text.data(),
                       .code_size = text.size(),
                       .format = kFormat.data(),
                       .format_size = kFormat.size()};
  PJRT_ARGS(PJRT_Client_Compile, compile);
  compile.client = device.client->handle();
  compile.program = &program;
  compile.compile_options = options.data();
  compile.compile_options_size = options.size();
  plugin().Check(plugin()->PJRT_Client_Compile(&compile));
  loaded_ = compile.executable;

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
  PJRT_ARGS(PJRT_Executable_Destroy, program);
  program.executable = program_;
  plugin().Discard(plugin()->PJRT_Executable_Destroy(&program));
  PJRT_ARGS(PJRT_LoadedExecutable_Destroy, loaded);
  loaded.executable = loaded_;
  plugin().Discard(plugin()->PJRT_LoadedExecutable_Destroy(&loaded));
}

std::vector<std::shared_ptr<Buffer>> Executable::Launch(std::span<PJRT_Buffer* const> arguments,
                                                        std::span<const int64_t> preserved) const {
  PJRT_ExecuteOptions options{.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
  options.non_donatable_input_indices = preserved.data();
  options.num_non_donatable_input_indices = preserved.size();

  std::vector<PJRT_Buffer*> outputs(num_outputs_);
  PJRT_Buffer* const* argument_list = arguments.data();
  PJRT_Buffer** output_list = outputs.data();
  PJRT_ARGS(PJRT_LoadedExecutable_Execute, args);
  args.executable = loaded_;
  args.options = &options;
  args.argument_lists = &argument_list;
  args.num_devices = 1;
  args.num_args = arguments.size();
  args.output_lists = &output_list;
  args.execute_device = device_.handle;
  plugin().Check(plugin()->PJRT_LoadedExecutable_Execute(&args));

  std::vector<std::shared_ptr<Buffer>> results;
  results.reserve(num_outputs_);
  for (PJRT_Buffer* output : outputs) {
    results.push_back(std::make_shared<Buffer>(*device_.client, output));
  }
  return results;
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
