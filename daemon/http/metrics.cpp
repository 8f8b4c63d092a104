#include "daemon/http/metrics.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

#include "common/config/version.h"

namespace kiln {

Metrics::Metrics(const char* role) {
  family("kiln_build_info", "Always 1").add(1, {{"role", role}, {"version", version_text()}});
}

Metrics& Metrics::family(const std::string& name, const char* help) {
  using Type = prometheus::MetricType;
  families_.push_back({name, help, name.ends_with("_total") ? Type::Counter : Type::Gauge});
  return *this;
}

Metrics& Metrics::add(double value, Labels labels) {
  // Prometheus drops a whole scrape for one label that is not UTF-8.
  for (auto& label : labels)
    std::ranges::replace_if(
        label.value, [](char c) { return c < ' ' || c > '~'; }, '?');
  auto& samples = families_.back().metric;
  auto same = std::ranges::find(samples, labels, &prometheus::ClientMetric::label);
  if (same == samples.end()) same = samples.insert(same, {.label = std::move(labels)});
  same->gauge.value = same->counter.value += value;
  return *this;
}

std::string Metrics::text() const { return prometheus::TextSerializer().Serialize(families_); }

}  // namespace kiln
