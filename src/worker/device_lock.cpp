#include "worker/device_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace hone {
namespace {

/// Not under TMPDIR or HONE_HOME, which differ from process to process.
Descriptor open_lock_file(const DeviceInfo& device, const char* ending) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const std::string path = fmt::format("/tmp/hone-{}.{}", device.address.empty() ? device.id : device.address, ending);
  Descriptor created(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0444));
  if (!created) return Descriptor(open(path.c_str(), kFlags));
  fchmod(created.get(), 0444);  // whatever the umask
  return created;
}

}  // namespace

DeviceLock::DeviceLock(const DeviceInfo& device, const std::function<void()>& on_wait)
    : file_(open_lock_file(device, "lock")) {
  // Whoever waits for the device holds the door, so a search that comes straight back for its next trial gets behind.
  const Descriptor door = open_lock_file(device, "door");
  bool waited = false;
  for (const int file : {door.get(), file_.get()}) {
    while (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      if (!std::exchange(waited, true)) on_wait();
      heed_interrupt();
      usleep(2000);
    }
  }
}

}  // namespace hone
