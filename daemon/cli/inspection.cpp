#include "daemon/cli/inspection.h"

#include "common/protocol/daemon_client.h"

namespace kiln {

pb::Findings inspect(const Settings& settings, const pb::Inspection& inspection) {
  pb::Request request;
  request.set_inspection(inspection.SerializeAsString());
  pb::Findings findings;
  // A batch of `kiln verify` holds at least one blob, of any size.
  if (!findings.ParseFromString(DaemonClient(settings).ask(request, 600 * kSecondNs).findings()))
    throw std::runtime_error("the daemon's answer cannot be read; run `kiln stop` and try again");
  return findings;
}

Events events_of_last_build(const Settings& settings, const std::string& name) {
  pb::Inspection inspection;
  inspection.mutable_last_build()->set_build(name);
  const pb::Findings findings = inspect(settings, inspection);
  return {findings.events().begin(), findings.events().end()};
}

}  // namespace kiln
