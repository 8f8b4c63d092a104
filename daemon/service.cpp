#include "daemon/service.h"

namespace kiln {

pb::Reply Service::answer(const pb::Request& request) {
  try {
    if (request.has_lookup()) return pipeline_.look_up(request.lookup());
    if (request.has_report()) return pipeline_.take_report(request.report());
    if (request.has_plan()) return pipeline_.plan(request.plan());
    if (request.has_control()) return control(request.control());
    throw std::runtime_error("the daemon does not know this request");
  } catch (const std::exception& error) {
    pb::Reply reply;
    reply.set_error(error.what());
    return reply;
  }
}

pb::Reply Service::control(pb::Control control) {
  if (control == pb::PING) return {};
  if (control == pb::ZERO) statistics_.zero();
  if (control == pb::CLEAR) store_.clear();
  maintain();
  pb::Reply reply;
  *reply.mutable_statistics()->mutable_counters() = statistics_.snapshot();
  *reply.mutable_statistics()->mutable_totals() = store_.totals();
  return reply;
}

void Service::maintain() {
  const std::lock_guard lock(maintenance_mutex_);
  try {
    store_.maintain();
    if (const std::optional<pb::Counters> counters = statistics_.take_unsaved())
      store_.put_counters(*counters);
  } catch (const std::exception&) {
    // The next compile that stores meets the same fault, and has a user to tell.
  }
}

}  // namespace kiln
