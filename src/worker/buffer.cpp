#include "worker/buffer.hpp"

#include <algorithm>

namespace hone {
namespace {

constexpr std::size_t kAlignment = 256;

std::size_t round_up(std::size_t size, std::size_t unit) {
  return std::max<std::size_t>((size + unit - 1) / unit, 1) * unit;
}

}  // namespace

Buffer private_buffer(Device& device, std::string name, Type type, std::uint64_t count) {
  return {.name = std::move(name),
          .type = type,
          .count = count,
          .block = device.allocate(round_up(count * size_of(type), 8))};
}

void transfer(Device& from_device, const Buffer& from, Device& to_device, const Buffer& to) {
  if (&from_device == &to_device) return to_device.copy(to.data(), from.data(), from.size());
  std::vector<std::byte> staging(std::min<std::size_t>(from.size(), 16 << 20));
  for (std::size_t done = 0; done < from.size(); done += staging.size()) {
    const std::size_t size = std::min(staging.size(), from.size() - done);
    from_device.download(staging.data(), from.data() + done, size);
    to_device.upload(to.data() + done, staging.data(), size);
  }
}

Buffer Arena::allocate(std::string name, Role role, Type type, std::uint64_t count) {
  const std::size_t padded = round_up(count * size_of(type), kAlignment);
  const std::size_t size = round_up(padded, device_.page_size());
  const auto unused =
      std::ranges::find_if(blocks_, [&](auto& block) { return block.use_count() == 1 && block->size == size; });
  std::shared_ptr<Block> block;
  if (unused != blocks_.end()) {
    block = *unused;
    blocks_.erase(unused);
  } else {
    trim(device_.info().memory_bytes / 8, 48);
    block = device_.allocate_shared(size);
  }
  blocks_.push_front(block);
  return {std::move(name), role, type, count, block, size - padded};
}

void Arena::trim(std::size_t most_bytes, std::size_t most_blocks) {
  std::size_t bytes = 0;
  std::size_t blocks = 0;
  for (std::shared_ptr<Block>& block : blocks_) {
    if (block.use_count() > 1) continue;
    bytes += block->size;
    if (bytes > most_bytes || ++blocks > most_blocks) block.reset();
  }
  std::erase(blocks_, nullptr);
}

}  // namespace hone
