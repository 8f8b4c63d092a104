#include "client/farm/survey.h"

namespace kiln {

std::optional<pb::Dispatch> survey(const Job& job, LocalRunner& local, const std::string& spare_file,
                                   const std::atomic<bool>& cancelled) {
  pb::Dispatch dispatch;
  for (const pb::Probe& probe : job.offer.probes()) {
    AccessLog unused;
    const CommandLine line{job.line.program, {probe.arguments().begin(), probe.arguments().end()}, 1};
    const TracedRun run = local.run({job.command, line, feeding_demand()}, unused, cancelled);
    for (const pb::Text& text : run.text) *dispatch.mutable_probe_output() += text.bytes();
  }
  AccessLog log;
  if (job.offer.has_scan()) {
    Job scan{job.command, {job.line.program, {job.line.arguments[0]}, 1}, feeding_demand()};
    scan.line.arguments.insert(scan.line.arguments.end(), job.offer.scan().arguments().begin(),
                               job.offer.scan().arguments().end());
    scan.listing.set_format(pb::Listing::LINE_MARKERS);
    scan.output_file = spare_file;
    TracedRun run = local.run(scan, log, cancelled);
    if (run.failed() || run.text_overflowed) return std::nullopt;
    dispatch.set_preprocessed(spare_file);
    *dispatch.mutable_scan_text() = std::move(run.text);
  } else {
    log.record_start(job.line.program);
  }
  *dispatch.mutable_scan_trace() = log.take();
  return dispatch;
}

}  // namespace kiln
