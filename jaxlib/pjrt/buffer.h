// The storage of one shard of an array, on the host or on a device.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "jaxlib/pjrt/client.h"
#include "jaxlib/pjrt/completion.h"

namespace javelin {

// How a buffer's bytes are read. On the host, elements are dense and in row-major order.
struct Shape {
  PJRT_Buffer_Type element;
  std::vector<int64_t> dimensions;
  size_t host_bytes;
};

// Contents never change, except that donation ends a buffer's life. The other side's copy, or
// view, is made on first use and kept.
//
// IsReady, Watch and Await may run on any thread at any time. Callers serialize the other methods.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  explicit Buffer(std::shared_ptr<const void> host)
      : host_(std::move(host)), host_data_(host_.get()), computed_(false) {}
  // Takes ownership of a program's result, which may still be pending.
  Buffer(const Device& device, PJRT_Buffer* handle)
      : device_(&device), handle_(handle), computed_(true) {}
  // A view of dense memory on `device` that `memory` keeps alive, and that is filled once the work
  // now on `stream` is done. It is never donated.
  static std::shared_ptr<Buffer> Borrow(const Device& device, std::shared_ptr<const void> memory,
                                        const Shape& shape, intptr_t stream);
  // Starts to copy `host` to `device`. The result is like a program's, and lets go of `host` once
  // it has arrived.
  static std::shared_ptr<Buffer> Upload(const Device& device, std::shared_ptr<const void> host,
                                        const Shape& shape);
  Buffer(const Buffer&) = delete;
  ~Buffer();

  // The contents, if they are on the host already. Otherwise null.
  const void* host_data() const { return host_data_; }

  // Where the contents are, or have been copied to. Null if they are only on the host.
  const Device* device() const { return device_; }

  bool IsReady() const;
  // Has `completion` notified once the buffer is ready.
  void Watch(std::shared_ptr<Completion> completion) const;
  // Throws the error of the program that was to fill this buffer, if it failed.
  void Await() const;

  // Starts to copy the contents to the host, unless that has begun, and gives the signal of its
  // end. Null if the host sees them without a copy.
  std::shared_ptr<Completion> StartDownload(const Shape& shape);
  // The contents, kept alive by the result. Blocks, so first wait outside any lock, with Await and
  // for the download.
  std::shared_ptr<const void> OnHost(const Shape& shape);
  // The buffer must not be on another device.
  PJRT_Buffer* OnDevice(const Device& device, const Shape& shape);

  // The address on the device, kept valid by the result. Call OnDevice first. Blocks, as OnHost
  // does, and also until a copy from the host has arrived.
  std::shared_ptr<const void> DeviceMemory();

  // Whether the only way to another device leads through the host's memory.
  bool PassesHostTo(const Device& target) const;
  // Otherwise, this starts a copy from device to device.
  std::shared_ptr<Buffer> CopyTo(const Device& target);

  // Lets a program overwrite the device memory, if that is possible. The caller must be the only
  // owner, which means that no view of the memory exists.
  bool ReleaseForDonation();

 private:
  struct Download {
    std::shared_ptr<void> memory;
    std::exception_ptr error;
    Completion end;
  };

  const Plugin& plugin() const { return device_->client->plugin(); }
  PJRT_Event* ReadyEvent() const;
  const void* Pin();
  void Unpin() noexcept;

  std::shared_ptr<const void> host_;
  const void* host_data_ = nullptr;
  std::shared_ptr<Download> download_;
  const Device* device_ = nullptr;
  PJRT_Buffer* handle_ = nullptr;
  const bool computed_;
  mutable std::atomic<bool> succeeded_ = false;
  bool borrowed_ = false;
  // Whether the address of the device's memory has been given out.
  bool pinned_ = false;
};

}  // namespace javelin
