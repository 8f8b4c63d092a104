#include "daemon/cli/verify.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/os/files.h"
#include "common/os/process.h"
#include "common/os/terminal.h"
#include "daemon/cli/inspection.h"
#include "daemon/server/store_check.h"

namespace kiln {
namespace {

class ProgressBar {
 public:
  ~ProgressBar() { draw(std::string(kWidth + 7, ' ') + '\r'); }

  void show(double share) const {
    const std::string done(static_cast<size_t>(share * kWidth), '#');
    draw(fmt::format("[{:<{}}] {:3.0f}%", done, kWidth, 100 * share));
  }

 private:
  static constexpr size_t kWidth = 40;

  void draw(const std::string& line) const {
    if (is_seen_) write_all(standard_stream(true), '\r' + line);
  }

  bool is_seen_ = is_stderr_a_terminal();
};

pb::Findings::Verified check_all(const Settings& settings) {
  const ProgressBar bar;
  pb::Findings::Verified all;
  pb::Inspection inspection;
  std::string& cursor = *inspection.mutable_verify()->mutable_cursor();
  do {
    bar.show(cursor.empty() ? 0 : share_checked(cursor));
    const pb::Findings findings = inspect(settings, inspection);
    if (!findings.has_verified())
      throw std::runtime_error("the daemon cannot check its store; run `kiln stop` and try again");
    const pb::Findings::Verified& batch = findings.verified();
    all.set_items(all.items() + batch.items());
    all.set_bytes(all.bytes() + batch.bytes());
    all.mutable_faults()->MergeFrom(batch.faults());
    cursor = batch.cursor();
  } while (!cursor.empty());
  return all;
}

}  // namespace

int run_verify(bool as_json) {
  const Settings settings = load_settings(Environment::of_this_process(), own_directory());
  const pb::Findings::Verified all = check_all(settings);
  const Strings faults(all.faults().begin(), all.faults().end());
  if (as_json) {
    const nlohmann::json report = {
        {"directory", settings.dir}, {"items", all.items()}, {"bytes", all.bytes()}, {"faults", faults}};
    fmt::print("{}\n", report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  } else {
    for (const std::string& fault : faults) fmt::print("{}\n", fault);
    fmt::print("Checked {} items, {:.1f} MB, in {}: {}.\n", all.items(),
               static_cast<double>(all.bytes()) / 1e6, settings.dir,
               faults.empty() ? "no damage" : fmt::format("{} damaged, now removed", faults.size()));
  }
  return faults.empty() ? 0 : 1;
}

}  // namespace kiln
