#include "daemon/inputs/observers/trace_reader.h"

#include "daemon/compilers/tools/installed_tool.h"
#include "daemon/inputs/observers/inferred_trace.h"

namespace kiln {
namespace {

class SystemCallReader final : public TraceReader {
  Result<void> prepare(const ParsedCommand& /*parsed*/, pb::Miss& /*miss*/) const override { return ok(); }

  Result<std::optional<pb::Trace>> complete(const pb::Report& /*report*/,
                                            const ParsedCommand& /*parsed*/) override {
    return std::optional<pb::Trace>();
  }
};

class ListingReader final : public TraceReader {
  Result<void> prepare(const ParsedCommand& parsed, pb::Miss& miss) const override {
    if (!parsed.command.has_step() && !installed_tool(parsed.command.compiler()))
      return Uncacheable{Reason::UnsupportedCompiler, "a wrapper"};
    *miss.mutable_listing() = parsed.driver.header_listing(parsed);
    return ok();
  }

  Result<std::optional<pb::Trace>> complete(const pb::Report& report, const ParsedCommand& parsed) override {
    Result<pb::Trace> trace = infer_trace(report, parsed, scans_);
    if (!trace) return trace.why();
    return std::optional(std::move(*trace));
  }

  IncludeScans scans_{40'000};
};

}  // namespace

TraceReaders::TraceReaders() {
  readers_[pb::SYSTEM_CALLS] = std::make_unique<SystemCallReader>();
  readers_[pb::HEADER_LISTING] = std::make_unique<ListingReader>();
}

}  // namespace kiln
