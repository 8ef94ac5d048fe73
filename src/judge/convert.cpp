#include "judge/convert.hpp"

namespace hone {

void convert(Device& device, const Buffer& from, const Buffer& to) {
  if (from.type == to.type) return device.copy(to.data(), from.data(), from.size());
  device.sweep(Convert{from.elements(), to.elements()}, from.count);
}

Buffer widened(Site& site, const Buffer& like, const std::string& name, Role role) {
  return site.trusted_arena().allocate(name, role, is_floating(like.type) ? Type::f64 : like.type, like.count);
}

Buffer moved(const Buffer& buffer, Site& from, Site& to) {
  if (&from == &to) return buffer;
  Buffer copy = to.private_arena().allocate(buffer.name, buffer.type, buffer.count);
  transfer(from.device(), buffer, to.device(), copy);
  return copy;
}

Buffers moved(Buffers buffers, Site& from, Site& to) {
  for (Buffer& buffer : buffers) buffer = moved(buffer, from, to);
  return buffers;
}

}  // namespace hone
