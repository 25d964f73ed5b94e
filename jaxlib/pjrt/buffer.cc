#include "jaxlib/pjrt/buffer.h"

#include <numeric>
#include <utility>

#include "jaxlib/pjrt/host_memory.h"

namespace javelin {
namespace {

PJRT_Buffer* FromHost(const Device& device, std::shared_ptr<const void> host, const Shape& shape,
                      PJRT_HostBufferSemantics semantics) {
  const Plugin& plugin = device.client->plugin();
  plugin.CheckNotForked();
  PJRT_ARGS(PJRT_Client_BufferFromHostBuffer, args);
  args.client = device.client->handle();
  args.device = device.handle;
  args.data = host.get();
  args.type = shape.element;
  args.dims = shape.dimensions.data();
  args.num_dims = shape.dimensions.size();
  args.host_buffer_semantics = semantics;
  plugin.Check(plugin->PJRT_Client_BufferFromHostBuffer(&args));
  plugin.OnReady(args.done_with_host_buffer, [keep_alive = std::move(host)](auto) {});
  return args.buffer;
}

}  // namespace

std::shared_ptr<Buffer> Buffer::Upload(const Device& device, std::shared_ptr<const void> host,
                                       const Shape& shape) {
  constexpr auto kCopied = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes;
  return std::make_shared<Buffer>(device, FromHost(device, std::move(host), shape, kCopied));
}

std::shared_ptr<Buffer> Buffer::Borrow(const Device& device, std::shared_ptr<const void> memory,
                                       const Shape& shape, intptr_t stream) {
  const Plugin& plugin = device.client->plugin();
  plugin.CheckNotForked();
  PJRT_ARGS(PJRT_Client_CreateViewOfDeviceBuffer, args);
  args.client = device.client->handle();
  args.device = device.handle;
  args.device_buffer_ptr = const_cast<void*>(memory.get());
  args.element_type = shape.element;
  args.dims = shape.dimensions.data();
  args.num_dims = shape.dimensions.size();
  args.stream = stream;
  // After a failure this leaks, since PJRT does not say whether it has called back.
  args.on_delete_callback_arg = new std::shared_ptr<const void>(std::move(memory));
  args.on_delete_callback = [](void*, void* owner) {
    delete static_cast<std::shared_ptr<const void>*>(owner);
  };
  plugin.Check(plugin->PJRT_Client_CreateViewOfDeviceBuffer(&args));
  auto buffer = std::make_shared<Buffer>(device, args.buffer);
  buffer->borrowed_ = true;
  return buffer;
}

Buffer::~Buffer() {
  if (handle_ == nullptr || plugin().was_forked()) return;
  Unpin();
  PJRT_ARGS(PJRT_Buffer_Destroy, args);
  args.buffer = handle_;
  plugin().Discard(plugin()->PJRT_Buffer_Destroy(&args));
}

PJRT_Event* Buffer::ReadyEvent() const {
  PJRT_ARGS(PJRT_Buffer_ReadyEvent, args);
  args.buffer = handle_;
  plugin().Check(plugin()->PJRT_Buffer_ReadyEvent(&args));
  return args.event;
}

bool Buffer::IsReady() const {
  if (!computed_ || succeeded_) return true;
  const Plugin& plugin = this->plugin();
  PJRT_ARGS(PJRT_Event_IsReady, args);
  args.event = ReadyEvent();
  PJRT_Error* error = plugin->PJRT_Event_IsReady(&args);
  plugin.Destroy(args.event);
  plugin.Check(error);
  return args.is_ready;
}

void Buffer::Watch(std::shared_ptr<Completion> completion) const {
  plugin().CheckNotForked();
  plugin().OnReady(ReadyEvent(), [completion](auto) { completion->Notify(); });
}

void Buffer::Await() const {
  if (!computed_ || succeeded_) return;
  plugin().Await(ReadyEvent());
  succeeded_ = true;
}

std::shared_ptr<Completion> Buffer::StartDownload(const Shape& shape) {
  if (host_data_ != nullptr || shape.host_bytes == 0 || device_->client->shares_host_memory())
    return nullptr;
  if (download_ == nullptr) {
    const Plugin& plugin = this->plugin();
    plugin.CheckNotForked();
    auto download = std::make_shared<Download>();
    download->memory = AllocateHostMemory(shape.host_bytes);
    PJRT_ARGS(PJRT_Buffer_ToHostBuffer, args);
    // A device may hold the axes in another order.
    std::vector<int64_t> order(shape.dimensions.size());
    std::iota(order.rbegin(), order.rend(), 0);
    PJRT_Buffer_MemoryLayout layout{
        .struct_size = PJRT_Buffer_MemoryLayout_STRUCT_SIZE,
        .tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                  .minor_to_major = order.data(),
                  .minor_to_major_size = order.size()},
        .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
    args.host_layout = &layout;
    args.src = handle_;
    args.dst = download->memory.get();
    args.dst_size = shape.host_bytes;
    plugin.Check(plugin->PJRT_Buffer_ToHostBuffer(&args));
    plugin.OnReady(args.event, [download](std::exception_ptr error) {
      download->error = error;
      download->end.Notify();
    });
    download_ = std::move(download);
  }
  return {download_, &download_->end};
}

std::shared_ptr<const void> Buffer::OnHost(const Shape& shape) {
  if (host_data_ == nullptr) {
    if (const std::shared_ptr<Completion> end = StartDownload(shape)) {
      if (!end->IsDone()) plugin().CheckNotForked();
      end->Wait();
      const std::shared_ptr<Download> download = std::exchange(download_, nullptr);
      if (download->error) std::rethrow_exception(download->error);
      host_ = std::move(download->memory);
    } else if (shape.host_bytes == 0) {
      host_ = AllocateHostMemory(0);
    } else {
      host_data_ = Pin();
    }
    if (host_) host_data_ = host_.get();
  }
  return host_ ? host_ : std::shared_ptr<const void>(shared_from_this(), host_data_);
}

PJRT_Buffer* Buffer::OnDevice(const Device& device, const Shape& shape) {
  if (handle_ != nullptr) return handle_;
  handle_ = FromHost(device, host_, shape, PJRT_HostBufferSemantics_kImmutableZeroCopy);
  device_ = &device;
  return handle_;
}

std::shared_ptr<const void> Buffer::DeviceMemory() {
  plugin().CheckNotForked();
  plugin().Await(ReadyEvent());
  return {shared_from_this(), Pin()};
}

bool Buffer::PassesHostTo(const Device& target) const {
  return device_ == nullptr || device_->client != target.client ||
         target.client->shares_host_memory();
}

std::shared_ptr<Buffer> Buffer::CopyTo(const Device& target) {
  plugin().CheckNotForked();
  PJRT_ARGS(PJRT_Buffer_CopyToDevice, args);
  args.buffer = handle_;
  args.dst_device = target.handle;
  plugin().Check(plugin()->PJRT_Buffer_CopyToDevice(&args));
  return std::make_shared<Buffer>(target, args.dst_buffer);
}

bool Buffer::ReleaseForDonation() {
  if (!computed_ || borrowed_) return false;  // Others may share the memory.
  Unpin();
  return true;
}

const void* Buffer::Pin() {
  PJRT_ARGS(PJRT_Buffer_IncreaseExternalReferenceCount, pin);
  PJRT_ARGS(PJRT_Buffer_OpaqueDeviceMemoryDataPointer, pointer);
  pin.buffer = pointer.buffer = handle_;
  if (!pinned_) plugin().Check(plugin()->PJRT_Buffer_IncreaseExternalReferenceCount(&pin));
  pinned_ = true;
  plugin().Check(plugin()->PJRT_Buffer_OpaqueDeviceMemoryDataPointer(&pointer));
  return pointer.device_memory_ptr;
}

void Buffer::Unpin() noexcept {
  if (!pinned_) return;
  PJRT_ARGS(PJRT_Buffer_DecreaseExternalReferenceCount, args);
  args.buffer = handle_;
  plugin().Discard(plugin()->PJRT_Buffer_DecreaseExternalReferenceCount(&args));
  pinned_ = false;
  host_data_ = nullptr;
}

}  // namespace javelin
