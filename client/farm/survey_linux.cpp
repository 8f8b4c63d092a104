#include "client/farm/survey.h"

#include "common/stamp_message.h"

namespace kiln {
namespace {

// False if a script took part, whose variables and tools a worker would lack.
bool add_sightings(const pb::Trace& trace, const std::string& temporary, pb::Sightings& sightings) {
  for (const pb::Access& access : trace.accesses()) {
    if (!access.has_stamp() || access.written() || (access.path() == temporary && !access.listed())) continue;
    // realpath() passes through these on its way to a file, which brings them along, or to a temporary one.
    if (access.only_resolved() && first_stamp(access)->is_directory()) continue;
    sightings.add_paths(access.path());
    if (access.listed()) sightings.add_listed(access.path());
  }
  return trace.gap() == pb::Trace::NONE && std::ranges::none_of(trace.programs(), &pb::Program::is_script);
}

}  // namespace

std::optional<pb::Dispatch> survey(const Job& job, LocalRunner& local, const std::string& /*spare_file*/,
                                   const std::atomic<bool>& cancelled) {
  pb::Dispatch dispatch;
  const std::string temporary(Environment(job.command.environment()).value_or("TMPDIR", "/tmp"));
  // It keeps the workers fed, and so goes before the long steps.
  const pb::Demand demand = feeding_demand();
  for (const pb::Probe& probe : job.offer.probes()) {
    AccessLog log;
    try {
      local.run(
          {job.command,
           {local.find_program(probe.arguments(0)), {probe.arguments().begin(), probe.arguments().end()}},
           demand},
          log, cancelled);
    } catch (const std::runtime_error&) {
      return std::nullopt;
    }
    if (cancelled || !add_sightings(log.take(), temporary, *dispatch.mutable_probed())) return std::nullopt;
  }
  if (job.offer.has_scan()) {
    Job scan{job.command, {job.line.program, {job.line.arguments[0]}}, demand};
    scan.line.arguments.insert(scan.line.arguments.end(), job.offer.scan().arguments().begin(),
                               job.offer.scan().arguments().end());
    AccessLog log;
    if (local.run(scan, log, cancelled).failed()) return std::nullopt;
    *dispatch.mutable_scan_trace() = log.take();
    if (!add_sightings(dispatch.scan_trace(), temporary, *dispatch.mutable_scanned())) return std::nullopt;
    if (job.sources != nullptr) {
      for (std::string& path : job.sources->sources_read())
        dispatch.mutable_scanned()->add_paths(std::move(path));
    }
  }
#ifdef KILN_LAUNCHER_FOR_WORKERS  // A sanitized launcher is not static.
  dispatch.set_launcher(KILN_LAUNCHER_FOR_WORKERS);
#else
  dispatch.set_launcher(own_executable());
#endif
  return dispatch;
}

}  // namespace kiln
