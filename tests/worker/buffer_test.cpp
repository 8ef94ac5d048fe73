#include "worker/buffer.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "backend/backend.hpp"
#include "backend/cpu/cpu.hpp"

namespace hone {
namespace {

class Arenas : public testing::Test {
 protected:
  std::unique_ptr<Device> device = open_cpu_device(find_device("cpu"));
};

TEST_F(Arenas, WipeEvenABlockThatWasInUseWhenTheyWereToldTo) {
  Arena arena(*device);
  Buffer earlier = arena.allocate("y", Role::out, Type::u8, 100);
  std::byte* const place = earlier.data();
  *place = std::byte{7};
  arena.wipe_before_reuse();
  EXPECT_EQ(*place, std::byte{7});
  earlier = {};
  EXPECT_EQ(arena.allocate("y", Role::out, Type::u8, 100).data(), place);
  EXPECT_EQ(*place, std::byte{0});
}

TEST_F(Arenas, ReusePrivateBlocksOnlyOnceTheyAreUnused) {
  PrivateArena arena(*device);
  Buffer first = arena.allocate("x", Type::f32, 1000);
  const std::weak_ptr<Block> block = first.block;
  const Buffer second = arena.allocate("x", Type::f32, 1000);
  EXPECT_NE(second.block, first.block);
  first = {};
  first = arena.allocate("w", Type::f32, 999);
  EXPECT_EQ(first.block, block.lock());
  first = {};
  arena.free_unused();
  EXPECT_TRUE(block.expired());
  EXPECT_EQ(second.block.use_count(), 2);
}

TEST_F(Arenas, FreeAsManyUnusedPrivateBytesAsALargeNewBlockTakes) {
  PrivateArena arena(*device);
  constexpr std::size_t kMiB = 1 << 20;
  Buffers earlier(3);
  for (Buffer& buffer : earlier) buffer = arena.allocate("x", Type::u8, 4 * kMiB);
  const std::vector<std::weak_ptr<Block>> blocks = {earlier[0].block, earlier[1].block, earlier[2].block};
  earlier.clear();
  arena.allocate("y", Type::u8, 8 * kMiB);
  EXPECT_EQ(std::ranges::count(blocks, true, &std::weak_ptr<Block>::expired), 2);
}

}  // namespace
}  // namespace hone
