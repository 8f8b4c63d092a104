#include "client/link/once_notice.h"

#include <cstdlib>

#include "common/base/digest.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace kiln {

OnceNotice::OnceNotice(const Environment& environment, std::string_view subject)
    : marker_(environment.temporary_directory() + "/kiln-" + own_user() + '-' +
              digest_of(subject).hex().substr(0, 16) + ".outage") {
  constexpr int64_t kSilenceNs = 600 * kSecondNs;
  const std::optional<FileStat> stamp = lstat_file(marker_);
  known_ = stamp.has_value();
  if (known_ && std::abs(wall_clock_ns() - stamp->modified_ns) > kSilenceNs) end();
}

void OnceNotice::announce(std::string_view message) {
  if (create_marker(marker_)) say(message);
  known_ = true;
}

void OnceNotice::end() {
  if (known_) remove_file(marker_);
  known_ = false;
}

}  // namespace kiln
