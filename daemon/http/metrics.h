#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

namespace kiln {

// One scrape of counts that are kept elsewhere.
class Metrics {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  // Begins with kiln_build_info.
  explicit Metrics(const char* role);

  // Starts a family: a counter if the name ends in _total, or else a gauge.
  Metrics& family(const std::string& name, const char* help);
  // Adds to the last family.
  Metrics& add(double value, Labels labels = {});
  std::string text() const;

 private:
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace kiln
