#include "daemon/service.h"

#include "daemon/pipeline/invocation_of.h"
#include "daemon/report/plan_view.h"
#include "daemon/store/attempt.h"

namespace kiln {
namespace {

const pb::FarmSettings* farm_of(const pb::Request& request) {
  if (request.has_dispatch()) return &request.dispatch().farm();
  if (request.lookup().has_farm()) return &request.lookup().farm();
  return request.report().has_farm() ? &request.report().farm() : nullptr;
}

uint64_t journal_size(uint64_t cache_size) {
  constexpr uint64_t kLargest = 32'000'000;
  return cache_size == 0 ? kLargest : std::clamp<uint64_t>(cache_size / 50, 100'000, kLargest);
}

}  // namespace

pb::Reply Service::answer(const pb::Request& request, const Caller& caller) {
  try {
    pb::Reply reply = route(request, caller);
    // A launcher that has left would take them with it.
    if (const pb::FarmSettings* farm = farm_of(request); farm != nullptr && !caller.has_left())
      farm_desk_.add_notices(*farm, reply);
    return reply;
  } catch (const std::exception& error) {
    pb::Reply reply;
    reply.set_error(error.what());
    return reply;
  }
}

pb::Reply Service::route(const pb::Request& request, const Caller& caller) {
  files_.digests.catch_up();
  if (request.has_lookup()) return pipeline_.look_up(request.lookup());
  if (request.has_report()) return pipeline_.take_report(request.report(), caller);
  if (request.has_plan()) return pipeline_.plan(request.plan());
  if (request.has_dispatch())
    return farm_desk_.dispatch(request.dispatch(), invocation_of(request.dispatch().command()), caller);
  if (request.has_control()) return control(request.control());
  if (request.has_inspection()) return inspect(request.inspection());
  pb::Reply reply;
  if (request.has_plan_view()) {
    reply.set_note(describe_plan(request.plan_view()));
  } else if (request.has_hit_check()) {
    take_hit_check(request.hit_check());
  } else {
    throw std::runtime_error("the daemon does not know this request");
  }
  return reply;
}

void Service::take_hit_check(const pb::HitCheck& check) {
  pb::Event event;
  event.set_verdict(check.verdict());
  event.set_detail(check.detail());
  add_note(pb::Event::CHECKED, std::move(event));
  if (check.verdict() == pb::HitCheck::DIFFERENT) store_.note_wrong_hit(Digest::from_raw(check.key()));
}

pb::Reply Service::inspect(const std::string& question) {
  pb::Inspection inspection;
  if (!inspection.ParseFromString(question))
    throw std::runtime_error("the daemon does not know this request");
  maintain();
  pb::Reply reply;
  reply.set_findings(inspector_.inspect(inspection).SerializeAsString());
  return reply;
}

void Service::add_note(pb::Event::Outcome outcome, pb::Event event) {
  event.set_outcome(outcome);
  event.set_ended_ns(wall_clock_ns());
  chronicle_.add(event);
}

pb::Reply Service::control(pb::Control control) {
  if (control == pb::PING) return {};
  if (control == pb::FINISH_UPLOADS) return farm_desk_.finish_uploads();
  if (control == pb::ZERO) {
    farm_desk_.take_counters();
    add_note(pb::Event::ZEROED);
  }
  if (control == pb::CLEAR) {
    const std::lock_guard lock(maintenance_mutex_);
    pipeline_.last_compiles().clear();
    chronicle_.journal().clear();
    store_.clear();
  }
  maintain();
  pb::Reply reply;
  *reply.mutable_statistics() = inspector_.statistics();
  return reply;
}

void Service::maintain() {
  const std::lock_guard lock(maintenance_mutex_);
  for (const pb::FarmCounters& more : farm_desk_.take_counters()) {
    pb::Event event;
    *event.mutable_traffic() = more;
    if (more.ByteSizeLong() != 0) add_note(pb::Event::TRAFFIC, std::move(event));
  }
  attempt([&] { chronicle_.journal().flush(journal_size(store_.max_size())); });
  attempt([&] { pipeline_.last_compiles().flush(); });
  attempt([&] { store_.maintain(); });
  attempt([&] {
    if (const std::optional<pb::Counters> counters = chronicle_.take_unsaved())
      store_.put_counters(*counters);
  });
}

}  // namespace kiln
