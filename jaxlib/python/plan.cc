#include "jaxlib/python/plan.h"

#include <pybind11/stl.h>

#include <algorithm>

#include "jaxlib/python/numpy_bridge.h"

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

std::vector<py::object> Execute(const Plan& plan, const std::vector<py::object>& operands) {
  size_t count = plan.inputs.size();
  std::vector<py::object> values(count);
  // Owned here while the GIL is released, since another thread may delete an array.
  std::vector<std::shared_ptr<Buffer>> buffers(count);
  std::vector<PJRT_Buffer*> handles(count);
  PyObject* placement = nullptr;
  for (size_t i = 0; i < count; ++i) {
    values[i] = ValueOf(operands.at(plan.inputs[i].operand));
    const Array& array = AsArray(values[i]);
    buffers[i] = BufferOf(array);
    handles[i] = buffers[i]->OnDevice(plan.executable->device(), array.type->physical);
    if (placement == nullptr) placement = array.placement;
  }

  std::vector<int64_t> preserved;
  for (size_t i = 0; i < count; ++i) {
    if (!plan.inputs[i].consumed) continue;
    // A ref's old value lives on if anyone but the ref and this call holds it.
    bool dies = !IsRef(operands[plan.inputs[i].operand]) || values[i].ref_count() == 2;
    if (dies) AsArray(values[i]).shards.clear();
    bool reusable = dies && buffers[i].use_count() == 1 && buffers[i]->ReleaseForDonation();
    if (!reusable) preserved.push_back(i);
  }

  std::vector<std::shared_ptr<Buffer>> outputs;
  try {
    WithoutGil([&] { outputs = plan.executable->Launch(handles, preserved); });
  } catch (const RuntimeError&) {
    // PJRT consumes nothing when it refuses to start.
    for (size_t i = 0; i < count; ++i) {
      if (plan.inputs[i].consumed) AsArray(values[i]).shards = {buffers[i]};
    }
    throw;
  }
  std::vector<py::object> results;
  results.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    ArrayType& type = AsArrayType(PyList_GET_ITEM(plan.output_types.ptr(), i));
    results.push_back(MakeArray(type, std::move(outputs[i]), placement));
  }
  return results;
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
              const std::vector<std::pair<size_t, bool>>& inputs, const py::iterable& output_types,
              std::vector<size_t> written_refs, PyTreeDef result_structure) {
  Plan plan;
  plan.constants = std::move(constants);
  plan.written_refs = std::move(written_refs);
  plan.result_structure = std::move(result_structure);
  for (auto [operand, consumed] : inputs) plan.inputs.push_back({operand, consumed});
  for (py::handle type : output_types) plan.output_types.append(type);
  size_t outputs = plan.output_types.size();
  if (py::isinstance<Executable>(program)) {
    plan.executable = program.cast<std::shared_ptr<Executable>>();
  } else {
    plan.kernel = std::move(program);
  }
  if (outputs != plan.result_structure.num_leaves() + plan.written_refs.size() ||
      (plan.executable && outputs != plan.executable->num_outputs())) {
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
  operands.insert(operands.end(), constants.begin(), constants.end());
  CheckRefsAreDistinct(operands);
  std::vector<py::object> results = executable ? Execute(*this, operands) : Replay(*this, operands);
  for (auto ref = written_refs.rbegin(); ref != written_refs.rend(); ++ref) {
    operands.at(*ref).attr("_value") = results.back();
    results.pop_back();
  }
  return result_structure.Unflatten(std::move(results));
}

void BindPlan(py::module_& module) {
  py::class_<Plan, std::shared_ptr<Plan>>(module, "Plan", py::module_local())
      .def(py::init(&MakePlan), py::arg("program"), py::arg("constants"), py::arg("inputs"),
           py::arg("output_types"), py::arg("written_refs"), py::arg("result_structure"))
      .def("launch", &Plan::Launch);
}

}  // namespace javelin
