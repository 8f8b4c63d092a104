#include "client/outage.h"

#include <cstdlib>

#include "common/digest.h"
#include "common/files.h"
#include "common/process.h"

namespace kiln {

Outage::Outage(const Environment& environment, std::string_view subject)
    : marker_(environment.temporary_directory() + "/kiln-" + own_user() + '-' +
              digest_of(subject).hex().substr(0, 16) + ".outage") {
  constexpr int64_t kSilenceNs = 600 * kSecondNs;
  const std::optional<Stamp> stamp = own_stamp_of(marker_);
  known_ = stamp.has_value();
  if (known_ && std::abs(wall_clock_ns() - stamp->modified_ns) > kSilenceNs) end();
}

void Outage::announce(std::string_view message) {
  if (create_marker(marker_)) say(message);
  known_ = true;
}

void Outage::end() {
  if (known_) remove_file(marker_);
  known_ = false;
}

}  // namespace kiln
