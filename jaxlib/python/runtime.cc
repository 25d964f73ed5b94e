// Python's view of PJRT clients, executables and the CPU kernels.

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "jaxlib/cpu/matmul.h"
#include "jaxlib/cpu/threefry.h"
#include "jaxlib/pjrt/executable.h"
#include "jaxlib/pjrt/host_memory.h"
#include "jaxlib/python/bindings.h"

namespace javelin {
namespace {

using Words = py::array_t<uint32_t, py::array::c_style>;

py::tuple RunThreefry(const Words& keys, const Words& starts, py::ssize_t length) {
  if (keys.size() != 2 * starts.size()) throw py::value_error("Each key needs one start.");
  std::vector<py::ssize_t> shape(starts.shape(), starts.shape() + starts.ndim());
  shape.push_back(length);
  Words high(shape), low(shape);
  ThreefryStreams streams{keys.data(), starts.data(), high.mutable_data(), low.mutable_data(),
                          static_cast<size_t>(length)};
  WithoutGil([&, size = high.size()] { Threefry(streams, 0, size); });
  return py::make_tuple(high, low);
}

std::shared_ptr<Executable> Compile(const Device& device, std::string text, std::string options) {
  std::shared_ptr<Executable> executable;
  WithoutGil([&] { executable = std::make_shared<Executable>(device, std::move(text), options); });
  return executable;
}

}  // namespace

void BindRuntime(py::module_& module) {
  py::register_local_exception<RuntimeError>(module, "JaxRuntimeError", PyExc_RuntimeError);

  py::class_<Device>(module, "Device", py::module_local())
      .def_readonly("id", &Device::id)
      .def_readonly("process_index", &Device::process_index)
      .def_readonly("kind", &Device::kind);

  py::class_<Client, std::unique_ptr<Client, py::nodelete>>(module, "Client", py::module_local())
      .def(py::init<const std::string&, const std::map<std::string, int64_t>&>())
      .def_property_readonly("platform", &Client::platform)
      .def("devices", &Client::devices, py::return_value_policy::reference)
      .def("register_custom_call", [](const Client& client, const std::string& name,
                                      const py::capsule& handler, const std::string& platform) {
        client.plugin().RegisterCustomCall(name, handler.get_pointer(), platform);
      });

  py::class_<Executable, std::shared_ptr<Executable>>(module, "Executable", py::module_local())
      .def(py::init(&Compile))
      .def("memory_statistics", &Executable::MemoryStatistics)
      .def("cost_analysis", &Executable::CostAnalysis);

  module.def("retain_freed_memory", RetainFreedMemory);
  module.def("set_blas_path", SetBlasPath);
  module.def("threefry", RunThreefry);
  module.def("cpu_custom_calls", [] {
    return py::dict(py::arg("javelin_matmul") = py::capsule(Slot(MatmulHandler())),
                    py::arg("javelin_threefry") = py::capsule(Slot(ThreefryHandler())));
  });
}

}  // namespace javelin
