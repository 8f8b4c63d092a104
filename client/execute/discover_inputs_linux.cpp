#include "client/execute/discover_inputs.h"
#include "common/protocol/stamp_message.h"

namespace kiln {
namespace {

// False if a script took part, whose variables and tools a worker would lack.
bool add_observed_paths(const pb::Trace& trace, const std::string& temporary, pb::ObservedPaths& observed) {
  for (const pb::Access& access : trace.accesses()) {
    if (!access.has_stamp() || access.written() || (access.path() == temporary && !access.listed())) continue;
    // realpath() passes through these on its way to a file, which brings them along, or to a temporary one.
    if (access.only_resolved() && first_stamp(access)->is_directory()) continue;
    observed.add_paths(access.path());
    if (access.listed()) observed.add_listed(access.path());
  }
  return trace.gap() == pb::Trace::NONE && std::ranges::none_of(trace.programs(), &pb::Program::is_script);
}

}  // namespace

std::optional<pb::ExecuteRequest> discover_inputs(const Job& job, LocalRunner& local,
                                                  const std::string& /*spare_file*/,
                                                  const std::stop_token& cancelled) {
  pb::ExecuteRequest request;
  const std::string temporary(Environment(job.command.environment()).value_or("TMPDIR", "/tmp"));
  const pb::Demand demand = discovery_demand();
  for (const pb::Arguments& probe : job.miss->remote_plan().probes()) {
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
    if (cancelled.stop_requested() || !add_observed_paths(log.take(), temporary, *request.mutable_probed()))
      return std::nullopt;
  }
  if (job.miss->remote_plan().has_scan()) {
    Job scan{job.command, {job.line.program, {job.line.arguments[0]}}, demand};
    scan.line.arguments.insert(scan.line.arguments.end(), job.miss->remote_plan().scan().arguments().begin(),
                               job.miss->remote_plan().scan().arguments().end());
    AccessLog log;
    if (local.run(scan, log, cancelled).failed()) return std::nullopt;
    *request.mutable_scan_trace() = log.take();
    if (!add_observed_paths(request.scan_trace(), temporary, *request.mutable_scanned())) return std::nullopt;
    if (job.sources != nullptr) {
      for (std::string& path : job.sources->sources_read())
        request.mutable_scanned()->add_paths(std::move(path));
    }
  }
#ifdef KILN_LAUNCHER_FOR_WORKERS  // A sanitized launcher is not static.
  request.set_launcher(KILN_LAUNCHER_FOR_WORKERS);
#else
  request.set_launcher(own_executable());
#endif
  return request;
}

}  // namespace kiln
