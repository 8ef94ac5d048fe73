#include "worker/device_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace hone {
namespace {

/// Not under TMPDIR or HONE_HOME, which differ from process to process.
Descriptor open_lock_file(const DeviceInfo& device) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const std::string path = fmt::format("/tmp/hone-{}.lock", device.address.empty() ? device.id : device.address);
  Descriptor created(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0444));
  if (!created) return Descriptor(open(path.c_str(), kFlags));
  fchmod(created.get(), 0444);  // whatever the umask
  return created;
}

}  // namespace

DeviceLock::DeviceLock(const DeviceInfo& device, const std::function<void()>& on_wait) : file_(open_lock_file(device)) {
  for (bool waited = false; flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; waited = true) {
    if (!waited) on_wait();
    heed_interrupt();
    usleep(2000);
  }
}

}  // namespace hone
