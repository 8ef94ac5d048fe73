#include "worker/protocol.hpp"

#include "trial/json_mapping.hpp"

namespace hone {

HONE_JSON_STRUCT(Parameter, kind, size, alignment, pointee, pointee_size, members);
HONE_JSON_STRUCT(Symbol, name, is_function, parameters, where, registers, most_threads, shared_bytes);
HONE_JSON_STRUCT(Flags, options, libraries, include_folders, library_folders, base);
HONE_JSON_STRUCT(BuildJob, language, host_code, source, symbols, flags, architecture, explain, rehearsals);
HONE_JSON_STRUCT(Binary, image, host_code, symbols, error, log, listing, machine_code);
HONE_JSON_STRUCT(Tiling, type, extents, tile);
HONE_JSON_STRUCT(Operand, kind, bits, tiling, offset, members, place, size, bytes);
HONE_JSON_STRUCT(Action, kind, symbol, operands, grid, block, bytes);
HONE_JSON_STRUCT(Access, readable, hidden);
HONE_JSON_STRUCT(ChildConfig, backend, driver, device_index, uses_gpu, will_time, sanitized, runtime, is_fork_server,
                 access);
HONE_JSON_STRUCT(Share, id, size, writable);
HONE_JSON_STRUCT(Region, name, share, offset, size, stride);
HONE_JSON_STRUCT(WorkRequest, forget, map, module, load, regions, signature, actions, repeats, clocking, delays_inputs,
                 starts_deferred, frees_caches);
HONE_JSON_STRUCT(Remote, address, handle);
HONE_JSON_STRUCT(Returned, buffer, repeat, from);
HONE_JSON_STRUCT(Traces, returned, ran, timeline);
HONE_JSON_STRUCT(Reply, verdict, reason, fatal, time_us, traces);

namespace {

/// A source or an image need not be UTF-8, so it travels as the packet's bytes. Null if the message has none.
template <class Message>
std::string* raw_member(Message& message) {
  if constexpr (std::is_same_v<Message, BuildJob>) return &message.source;
  if constexpr (std::is_same_v<Message, Binary>) return &message.image;
  if constexpr (std::is_same_v<Message, WorkRequest>) return message.load ? &message.load->image : nullptr;
  return nullptr;
}

}  // namespace

template <class Message>
Packet pack(Message message) {
  Packet packet;
  if (std::string* raw = raw_member(message)) std::swap(packet.bytes, *raw);
  // Equal jobs from different folders share a build.
  if constexpr (std::is_same_v<Message, BuildJob>) message.flags.base.clear();
  packet.text = to_text(write_json(message));
  return packet;
}

template <class Message>
std::optional<Message> unpack(const Packet& packet) try {
  auto message = read_json<Message>(Json::parse(packet.text));
  if (std::string* raw = raw_member(message)) *raw = packet.bytes;
  return message;
} catch (const std::exception&) {
  return std::nullopt;
}

#define HONE_MESSAGE(Message)    \
  template Packet pack(Message); \
  template std::optional<Message> unpack(const Packet&)
HONE_MESSAGE(ChildConfig);
HONE_MESSAGE(WorkRequest);
HONE_MESSAGE(Reply);
HONE_MESSAGE(BuildJob);
HONE_MESSAGE(Binary);

}  // namespace hone
