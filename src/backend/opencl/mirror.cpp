#include "backend/opencl/mirror.hpp"

#include <algorithm>
#include <cstring>

namespace hone {
namespace {

constexpr std::size_t kLeastMargin = 64 << 10;
constexpr std::size_t kLargestPiece = 8 << 20;

std::span<std::byte> block_of(const Placed& buffer) {
  return buffer.block != nullptr ? std::span(buffer.block->address, buffer.block->size)
                                 : std::span(buffer.start, buffer.size);
}

std::size_t offset_of(const Placed& buffer) { return buffer.start - block_of(buffer).data(); }

/// An input's margins read as NaN. An output's differ, or a copy that runs past the end of both would leave no trace.
std::vector<std::byte> margin_for(const Placed& buffer, std::size_t size) {
  return {size, buffer.writable ? std::byte{0x7b} : std::byte{0xff}};
}

/// The write may have gone further and hit anything, so the worker is not used again.
KernelFailure write_outside(const Placed& buffer, bool before) {
  return {Verdict::violation,
          fmt::format("it writes {} of '{}'", before ? "before the start" : "past the end", buffer.name), true};
}

}  // namespace

Mirror::Mirror(const OpenClContext& context, const Placed& buffer)
    : queue_(context.queue()), block_size_(block_of(buffer).size()), buffer_size_(buffer.size) {
  if (buffer.block == nullptr) {
    whole_ = context.allocate(buffer.size);
    return;
  }
  // A sub-buffer may need a coarser alignment than the buffer has within its block.
  const std::size_t alignment = device_property<cl_uint>(context.device(), CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  margin_ = kLeastMargin + alignment - offset_of(buffer) % alignment;
  const std::size_t size = block_size_ + 2 * margin_;
  if (const auto most = device_property<cl_ulong>(context.device(), CL_DEVICE_MAX_MEM_ALLOC_SIZE); size > most) {
    throw MachineFault(fmt::format("'{}' is too large for the device, whose buffers hold {}; choose a smaller shape",
                                   buffer.name, format_bytes(static_cast<double>(most))));
  }
  whole_ = context.allocate(size);
  const cl_buffer_region region{margin_ + offset_of(buffer), buffer.size};
  part_ = create<ClBuffer>("divide a buffer", opencl().clCreateSubBuffer, whole_.get(), CL_MEM_READ_WRITE,
                           CL_BUFFER_CREATE_TYPE_REGION, &region);
}

bool Mirror::fits(const Placed& buffer) const {
  return block_of(buffer).size() == block_size_ && buffer.size == buffer_size_;
}

void Mirror::copy_in(const Placed& buffer) const {
  write(margin_, block_of(buffer));
  if (margin_ == 0) return;
  const std::vector<std::byte> margin = margin_for(buffer, margin_);
  write(0, margin);
  write(margin_ + block_size_, margin);
}

void Mirror::copy_out(const Placed& buffer) const {
  const std::vector<std::byte> margin = margin_for(buffer, margin_);
  if (first_change(0, margin) < margin_) throw write_outside(buffer, true);
  if (first_change(margin_ + block_size_, margin) < margin_) throw write_outside(buffer, false);
  if (buffer.writable) return read(margin_, block_of(buffer));

  const std::size_t change = first_change(margin_, block_of(buffer));
  if (change == block_size_) return;
  if (change < offset_of(buffer) || change >= offset_of(buffer) + buffer.size)
    throw write_outside(buffer, change < offset_of(buffer));
  throw KernelFailure(Verdict::violation, fmt::format("it changes the input '{}'", buffer.name));
}

void Mirror::write(std::size_t at, std::span<const std::byte> bytes) const {
  check_opencl(
      opencl().clEnqueueWriteBuffer(queue_, whole_.get(), CL_TRUE, at, bytes.size(), bytes.data(), 0, nullptr, nullptr),
      "copy to the device");
}

void Mirror::read(std::size_t at, std::span<std::byte> bytes) const {
  check_opencl(
      opencl().clEnqueueReadBuffer(queue_, whole_.get(), CL_TRUE, at, bytes.size(), bytes.data(), 0, nullptr, nullptr),
      "copy from the device");
}

std::size_t Mirror::first_change(std::size_t at, std::span<const std::byte> bytes) const {
  std::vector<std::byte> piece;
  for (std::size_t done = 0; done < bytes.size(); done += piece.size()) {
    piece.resize(std::min(kLargestPiece, bytes.size() - done));
    read(at + done, piece);
    // `memcmp` is many times quicker than the search.
    if (std::memcmp(piece.data(), &bytes[done], piece.size()) != 0)
      return done + (std::ranges::mismatch(piece, bytes.subspan(done)).in1 - piece.begin());
  }
  return bytes.size();
}

}  // namespace hone
