#include "worker/buffer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace hone {
namespace {

constexpr std::size_t kAlignment = 256;

std::size_t round_up(std::size_t size, std::size_t unit) {
  return std::max<std::size_t>((size + unit - 1) / unit, 1) * unit;
}

}  // namespace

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
  if (to_wipe_.erase(block.get()) > 0) {
    device_.set(block->address, 0, size);
    device_.settle();
  }
  blocks_.push_front(block);
  return {std::move(name), role, type, count, block, size - padded};
}

Buffer Arena::allocate_series(std::string name, Role role, Type type, std::uint64_t count, std::size_t repeats) {
  const std::size_t stride = round_up(count * size_of(type), kAlignment);
  const Buffer whole = allocate(name, role, Type::u8, stride * repeats);
  return {std::move(name), role, type, count, whole.block, whole.offset, stride};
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

void Arena::wipe_before_reuse() {
  to_wipe_.clear();
  for (const std::shared_ptr<Block>& block : blocks_) to_wipe_.insert(block.get());
}

Buffer PrivateArena::allocate(std::string name, Type type, std::uint64_t count) {
  // Small sizes seldom come twice, unless they are rounded generously.
  constexpr std::size_t kLarge = 2 << 20;
  const std::size_t padded = round_up(count * size_of(type), kAlignment);
  const std::size_t size = padded < kLarge ? std::bit_ceil(padded) : round_up(padded, kLarge);
  auto block = std::ranges::find_if(blocks_, [&](auto& kept) { return kept.use_count() == 1 && kept->size == size; });
  if (block == blocks_.end()) {
    if (size > kLarge) free_unused(size);
    block = blocks_.insert(blocks_.end(), device_.allocate(size));
  }
  return {.name = std::move(name), .type = type, .count = count, .block = *block};
}

void PrivateArena::free_unused(std::size_t bytes) {
  std::size_t freed = 0;
  for (std::shared_ptr<Block>& block : blocks_) {
    if (block.use_count() == 1 && freed < bytes) freed += std::exchange(block, nullptr)->size;
  }
  std::erase(blocks_, nullptr);
}

}  // namespace hone
