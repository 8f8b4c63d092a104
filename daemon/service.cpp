#include "daemon/service.h"

#include "daemon/pipeline/invocation_of.h"

namespace kiln {
namespace {

const pb::FarmSettings* farm_of(const pb::Request& request) {
  if (request.has_dispatch()) return &request.dispatch().farm();
  if (request.lookup().has_farm()) return &request.lookup().farm();
  return request.report().has_farm() ? &request.report().farm() : nullptr;
}

}  // namespace

pb::Reply Service::answer(const pb::Request& request, const Caller& caller) {
  try {
    pb::Reply reply = route(request, caller);
    // A launcher that has left would take them with it.
    if (const pb::FarmSettings* farm = farm_of(request);
        farm != nullptr && !(caller.has_left && caller.has_left()))
      farm_desk_.add_notices(*farm, reply);
    return reply;
  } catch (const std::exception& error) {
    pb::Reply reply;
    reply.set_error(error.what());
    return reply;
  }
}

pb::Reply Service::route(const pb::Request& request, const Caller& caller) {
  if (request.has_lookup()) return pipeline_.look_up(request.lookup());
  if (request.has_report()) return pipeline_.take_report(request.report());
  if (request.has_plan()) return pipeline_.plan(request.plan());
  if (request.has_dispatch())
    return farm_desk_.dispatch(request.dispatch(), invocation_of(request.dispatch().command()), caller);
  if (request.has_control()) return control(request.control());
  throw std::runtime_error("the daemon does not know this request");
}

pb::Reply Service::control(pb::Control control) {
  if (control == pb::PING) return {};
  if (control == pb::FINISH_UPLOADS) return farm_desk_.finish_uploads();
  if (control == pb::ZERO) {
    farm_desk_.take_counters();
    statistics_.zero();
  }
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
    for (const pb::FarmCounters& more : farm_desk_.take_counters()) statistics_.count_farm_traffic(more);
    store_.maintain();
    if (const std::optional<pb::Counters> counters = statistics_.take_unsaved())
      store_.put_counters(*counters);
  } catch (const std::exception&) {
    // The next compile that stores meets the same fault, and has a user to tell.
  }
}

}  // namespace kiln
