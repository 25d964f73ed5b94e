#include "jaxlib/python/plan.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <cstring>

#include "jaxlib/pjrt/host_memory.h"
#include "jaxlib/python/numpy_bridge.h"
#include "jaxlib/python/schedule.h"
#include "jaxlib/python/scheduling.h"
#include "jaxlib/python/waiting.h"

namespace javelin {
namespace {

bool IsRef(py::handle object) { return py::type::handle_of(object).is(hooks.ref_class); }

void CheckRefsAreDistinct(const std::vector<py::object>& operands) {
  std::vector<PyObject*> refs;
  for (const py::object& operand : operands) {
    if (IsRef(operand)) refs.push_back(operand.ptr());
  }
  std::ranges::sort(refs);
  if (std::ranges::adjacent_find(refs) != refs.end()) {
    throw py::value_error(
        "A function received the same ref twice, as arguments or through its closure. Only one "
        "reference to a ref may be passed.");
  }
}

// Takes one array's shards out of a table that has `width` entries for each device.
Shards Column(Shards& table, size_t column, size_t width) {
  Shards shards;
  for (size_t i = column; i < table.size(); i += width) shards.push_back(std::move(table[i]));
  return shards;
}

std::vector<py::object> ResultsOf(const Plan& plan, Shards& outputs) {
  std::vector<py::object> results;
  results.reserve(plan.outputs.size());
  for (const Plan::Output& output : plan.outputs) {
    size_t i = results.size();
    results.push_back(MakeArray(
        AsArrayType(PyList_GET_ITEM(plan.output_types.ptr(), i)), AsArrayType(output.shard_type),
        Column(outputs, i, plan.outputs.size()), NullIfNone(output.placement)));
  }
  return results;
}

// The shards of the input `i`, as the program's devices need them.
void CollectShards(const Plan& plan, const Executable::Devices& devices, size_t i,
                   py::object& value, Shards& buffers, std::vector<PJRT_Buffer*>& handles) {
  py::handle wanted = plan.inputs[i].placement;
  if (!wanted.is_none() && AsArray(value).placement != wanted.ptr())
    value = hooks.move(value, wanted);
  if (wanted.is_none() && ShardsOf(AsArray(value)).size() > 1) value = hooks.gather(value);
  const Array& array = AsArray(value);
  const Shape& shape = array.shard_type->physical;
  for (size_t d = 0; d < devices.size(); ++d) {
    if (ShardsOf(array).size() != devices.size()) {
      throw py::value_error("An array lies on other devices than the program that takes it.");
    }
    size_t position = d * plan.inputs.size() + i;
    buffers[position] = BufferFor(*devices[d], array.shards[d], shape);
    handles[position] = buffers[position]->OnDevice(*devices[d], shape);
  }
}

Shards Start(const ClientUse& use, bool may_block, const Shards& buffers,
             const std::vector<PJRT_Buffer*>& handles, const std::vector<int64_t>& preserved) {
  if (!may_block) {
    Shards outputs;
    WithoutGil([&] { outputs = use.executable()->Launch(handles, preserved); });
    return outputs;
  }
  auto outputs = std::make_shared<Shards>();
  RunInterruptibly([=, executable = use.executable(),
                    keep_alive = buffers] { *outputs = executable->Launch(handles, preserved); },
                   &use.client());
  return std::move(*outputs);
}

std::vector<py::object> Execute(const Plan& plan, const std::vector<py::object>& operands) {
  ClientUse use(plan);
  const Executable::Devices& devices = use.executable()->devices();
  size_t count = plan.inputs.size(), num_devices = devices.size();
  std::vector<py::object> values(count);
  // Owned here while the GIL is released, since another thread may delete an array.
  Shards buffers(count * num_devices);
  std::vector<PJRT_Buffer*> handles(count * num_devices);
  for (size_t i = 0; i < count; ++i) {
    values[i] = ValueOf(operands.at(plan.inputs[i].operand));
    CollectShards(plan, devices, i, values[i], buffers, handles);
  }

  const bool may_block = use.AwaitTurn();
  std::vector<int64_t> preserved;
  for (size_t i = 0; i < count; ++i) {
    if (!plan.inputs[i].consumed) continue;
    // A ref's old value lives on if anyone but the ref and this call holds it.
    bool reusable = !IsRef(operands[plan.inputs[i].operand]) || values[i].ref_count() <= 2;
    if (reusable) DropShards(AsArray(values[i]));
    for (size_t position = i; position < buffers.size(); position += count) {
      reusable =
          reusable && buffers[position].use_count() == 1 && buffers[position]->ReleaseForDonation();
    }
    if (!reusable) preserved.push_back(i);
  }

  Shards outputs;
  try {
    outputs = Start(use, may_block, buffers, handles, preserved);
  } catch (const RuntimeError&) {
    // PJRT consumes nothing when it refuses to start.
    for (size_t i = 0; i < count; ++i) {
      if (plan.inputs[i].consumed) AsArray(values[i]).shards = Column(buffers, i, count);
    }
    throw;
  }
  if (!outputs.empty()) use.Started(*outputs.front());
  for (size_t d = 1; plan.calls_python && d <= num_devices; ++d) {
    Await(*outputs.at(d * plan.outputs.size() - 1));
  }
  return ResultsOf(plan, outputs);
}

std::vector<py::object> RunSchedule(const Plan& plan, const std::vector<py::object>& operands) {
  auto& schedule = py::cast<CompiledSchedule&>(plan.schedule);
  const size_t count = plan.inputs.size(), devices = schedule.schedule->num_devices;
  std::vector<std::shared_ptr<const void>> inputs(devices * count);
  for (size_t i = 0; i < count; ++i) {
    py::object value = ValueOf(operands.at(plan.inputs[i].operand));
    if (devices == 1) {
      inputs[i] = HostMemoryOf(AsArray(value));
      continue;
    }
    const py::handle wanted = plan.inputs[i].placement;
    if (AsArray(value).placement != wanted.ptr()) value = hooks.move(value, wanted);
    const Shards shards = ShardsOf(AsArray(value));
    for (size_t d = 0; d < devices; ++d) {
      if (shards.at(d)->host_data() == nullptr) Await(*shards[d]);
      inputs[d * count + i] = shards[d]->OnHost(AsArray(value).shard_type->physical);
    }
  }
  for (const Plan::Input& input : plan.inputs) {
    if (!input.consumed) continue;
    const py::object &operand = operands[input.operand], value = ValueOf(operand);
    // A ref's old value lives on if anyone else holds it, or if a callback could fail.
    if (!IsRef(operand) || (value.ref_count() <= 2 && schedule.call_host.is_none()))
      DropShards(AsArray(value));
  }
  for (const auto [bytes, donor] : schedule.outputs) {
    for (size_t i = donor; donor >= 0 && i < inputs.size(); i += count) {
      if (IsSoleOwner(inputs[i])) continue;
      const std::shared_ptr<void> copy = AllocateHostMemory(bytes);
      std::memcpy(copy.get(), inputs[i].get(), bytes);
      inputs[i] = copy;
    }
  }
  Shards outputs;
  outputs.reserve(devices * plan.outputs.size());
  for (std::shared_ptr<void>& memory : schedule.Run(std::move(inputs)))
    outputs.push_back(std::make_shared<Buffer>(std::move(memory)));
  return ResultsOf(plan, outputs);
}

std::vector<py::object> Replay(const Plan& plan, const std::vector<py::object>& operands) {
  std::vector<py::object> values, results;
  for (const Plan::Input& input : plan.inputs)
    values.push_back(ValueOf(operands.at(input.operand)));
  for (py::handle result : RunKernel(plan.kernel, values, {}, plan.output_types)) {
    results.push_back(Borrow(result));
  }
  return results;
}

Plan MakePlan(py::object program, std::vector<py::object> constants,
              const std::vector<std::tuple<size_t, bool, py::object>>& inputs,
              const std::vector<std::tuple<py::object, py::object, py::object>>& outputs,
              std::vector<size_t> written_refs, PyTreeDef result_structure, bool may_run_long,
              bool takes_much_memory, bool calls_python) {
  Plan plan;
  plan.constants = std::move(constants);
  plan.written_refs = std::move(written_refs);
  plan.result_structure = std::move(result_structure);
  plan.may_run_long = may_run_long;
  plan.takes_much_memory = takes_much_memory;
  plan.calls_python = calls_python;
  for (auto [operand, consumed, placement] : inputs) {
    plan.inputs.push_back({operand, consumed, placement});
  }
  for (auto [type, shard_type, placement] : outputs) {
    plan.output_types.append(type);
    plan.outputs.push_back({shard_type, placement});
  }
  if (py::isinstance<Executable>(program)) {
    plan.executable = program.cast<std::shared_ptr<Executable>>();
  } else if (py::isinstance<CompiledSchedule>(program)) {
    plan.schedule = std::move(program);
  } else {
    plan.kernel = std::move(program);
  }
  if (outputs.size() != plan.result_structure.num_leaves() + plan.written_refs.size() ||
      (plan.executable && outputs.size() != plan.executable->num_outputs())) {
    throw py::value_error("A plan needs one type for each output of its program.");
  }
  return plan;
}

}  // namespace

py::object ValueOf(py::handle operand) {
  if (!IsRef(operand)) return Borrow(operand);
  py::object value = operand.attr("_value");
  if (value.is_none()) throw py::value_error("The ref was frozen, and cannot be used afterwards.");
  return value;
}

py::object Plan::Launch(std::vector<py::object> operands) const {
  if (launcher) return Own(CallPython(launcher, py::make_tuple(std::move(operands))));
  operands.insert(operands.end(), constants.begin(), constants.end());
  CheckRefsAreDistinct(operands);
  std::vector<py::object> results = (schedule     ? RunSchedule
                                     : executable ? Execute
                                                  : Replay)(*this, operands);
  for (auto ref = written_refs.rbegin(); ref != written_refs.rend(); ++ref) {
    operands.at(*ref).attr("_value") = results.back();
    results.pop_back();
  }
  return result_structure.Unflatten(std::move(results));
}

int Plan::Traverse(visitproc visit, void* arg) const {
  Py_VISIT(schedule.ptr());
  Py_VISIT(kernel.ptr());
  Py_VISIT(launcher.ptr());
  for (const py::object& constant : constants) Py_VISIT(constant.ptr());
  return result_structure.Traverse(visit, arg);
}

void BindPlan(py::module_& module) {
  // A callback, or the auxiliary data of a result, may refer back to the jitted function.
  py::class_<Plan>(module, "Plan", py::module_local(), py::custom_type_setup(MakeCollectable<Plan>))
      .def(py::init(&MakePlan), py::arg("program"), py::arg("constants"), py::arg("inputs"),
           py::arg("outputs"), py::arg("written_refs"), py::arg("result_structure"),
           py::arg("may_run_long") = false, py::arg("takes_much_memory") = false,
           py::arg("calls_python") = false)
      .def_static("of_launcher",
                  [](py::object launcher) {
                    Plan plan;
                    plan.launcher = std::move(launcher);
                    return plan;
                  })
      .def("launch", &Plan::Launch);
}

}  // namespace javelin
