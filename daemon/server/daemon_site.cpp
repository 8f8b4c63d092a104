#include "daemon/server/daemon_site.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "common/base/text.h"
#include "daemon/http/metrics.h"
#include "daemon/http/site.h"
#include "daemon/model/reason.h"
#include "daemon/server/daemon_view.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A tab in the background asks only once a minute.
constexpr auto kWatchedFor = 90s;

std::string new_secret() {
  uint64_t words[2];
  if (RAND_bytes(reinterpret_cast<unsigned char*>(words), sizeof words) != 1)
    throw std::runtime_error("there are no random numbers for the dashboard's secret");
  return fmt::format("{:016x}{:016x}", words[0], words[1]);
}

void add_steps(Metrics& metrics, const char* label, const std::string& name, const pb::StepCounters& counts) {
  metrics.add(counts.hit(), {{label, name}, {"outcome", "hit"}});
  metrics.add(counts.local(), {{label, name}, {"outcome", "local"}});
  metrics.add(counts.remote(), {{label, name}, {"outcome", "remote"}});
}

template <typename Counts>
void add_outcomes(Metrics& metrics, const Counts& counts, Metrics::Labels labels) {
  labels.push_back({"outcome"});
  for (const auto& [outcome, count] :
       {std::pair("hit", counts.hit()), std::pair("miss", counts.miss()),
        std::pair("bypass", counts.bypass()), std::pair("failed", counts.failed())}) {
    labels.back().value = outcome;
    metrics.add(count, labels);
  }
}

std::string metrics_of(const pb::Statistics& statistics, const Events& running) {
  const pb::Counters& counters = statistics.counters();
  Metrics metrics("daemon");
  add_outcomes(metrics.family("kiln_compiles_total", "Commands"), counters, {});
  metrics.family("kiln_compiler_compiles_total", "Commands by compiler");
  for (const auto& [name, counts] : counters.compilers()) add_outcomes(metrics, counts, {{"compiler", name}});
  metrics.family("kiln_steps_total", "Runs of tools, and those that hits saved");
  for (const auto& [name, counts] : counters.steps()) add_steps(metrics, "tool", name, counts);
  metrics.family("kiln_architecture_steps_total", "The same for the device passes, by architecture");
  for (const auto& [name, counts] : counters.architectures())
    add_steps(metrics, "architecture", name, counts);
  metrics.family("kiln_reasons_total", "Why commands were bypassed, missed or not stored");
  for (const auto& [number, count] : counters.reasons()) {
    const auto reason = static_cast<Reason>(number);
    const Stage stage = stage_of(reason);
    const char* const stage_name = stage == Stage::Bypass ? "bypass"
                                   : stage == Stage::Miss ? "miss"
                                                          : "not_stored";
    metrics.add(count, {{"stage", stage_name}, {"reason", std::string(name_of(reason))}});
  }
  metrics.family("kiln_checked_hits_total", "Hits that were compared with the bare compiler");
  for (const auto verdict : {pb::HitCheck::EQUAL, pb::HitCheck::DIFFERENT, pb::HitCheck::NOT_REPEATABLE}) {
    const auto found = counters.checked_hits().find(verdict);
    metrics.add(found == counters.checked_hits().end() ? 0 : found->second,
                {{"verdict", lower_case(pb::HitCheck::Verdict_Name(verdict))}});
  }
  metrics.family("kiln_saved_seconds_total", "What hits and paused tools spared")
      .add(counters.saved_us() / 1e6);
  metrics.family("kiln_extra_seconds_total", "Runs that the bare compiler would not have needed")
      .add(counters.extra_us() / 1e6);
  metrics.family("kiln_compiles_running", "Commands under way")
      .add(std::ranges::count_if(running, [](const pb::Event& event) { return event.step().empty(); }));
  metrics.family("kiln_cache_bytes", "The local cache's size").add(statistics.totals().size());
  const pb::FarmCounters& farm = counters.farm();
  metrics.family("kiln_farm_hits_total", "Hits in the shared cache")
      .add(farm.hit(), {{"kind", "command"}})
      .add(farm.step_hit(), {{"kind", "step"}});
  metrics.family("kiln_farm_uploads_total", "Results sent to the shared cache").add(farm.uploaded());
  metrics.family("kiln_farm_bytes_total", "Traffic with the farm")
      .add(farm.bytes_sent(), {{"direction", "sent"}})
      .add(farm.bytes_received(), {{"direction", "received"}});
  metrics.family("kiln_farm_faults_total", "Times that the farm failed").add(farm.faults());
  return metrics.text();
}

}  // namespace

struct DaemonSite::State {
  DaemonFacts facts;
  std::atomic<Clock::time_point> watched_until;
  // These three belong to the server's thread.
  std::optional<uint64_t> revision;
  std::string journal;
  Clock::time_point next_reading;

  std::mutex mutex;
  std::string secret;
  std::optional<HttpServer> server;

  std::string data() {
    const Clock::time_point now = Clock::now();
    watched_until = now + kWatchedFor;
    if (const uint64_t latest = facts.revision(); latest != revision && now >= next_reading) {
      journal = journal_view(facts.events());
      revision = latest;
      // So that watching a build takes at most a twentieth of a core from it.
      next_reading = now + 20 * (Clock::now() - now);
    }
    return daemon_view(facts.statistics(), facts.running(), journal);
  }

  bool admits(std::string_view authorization) const {
    const std::string expected = "Bearer " + secret;
    return authorization.size() == expected.size() &&
           CRYPTO_memcmp(authorization.data(), expected.data(), expected.size()) == 0;
  }
};

DaemonSite::DaemonSite(DaemonFacts facts) : state_(new State{std::move(facts)}) {}

DaemonSite::~DaemonSite() = default;

std::string DaemonSite::open(uint16_t port) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  if (!state.server) {
    state.secret = new_secret();
    state.server.emplace(
        HttpEndpoint{"127.0.0.1", port},
        Site{.admits = [&state](std::string_view authorization) { return state.admits(authorization); },
             .has_open_metrics = true,
             .data = [&state] { return state.data(); },
             .metrics = [&state] { return metrics_of(state.facts.statistics(), state.facts.running()); }});
  }
  // A browser sends a fragment to nobody.
  return state.server->url() + '#' + state.secret;
}

bool DaemonSite::is_watched() const { return Clock::now() < state_->watched_until.load(); }

}  // namespace kiln
