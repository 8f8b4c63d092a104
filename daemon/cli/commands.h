#pragma once

#include <string>

// What the subcommands of `kiln` do. They throw if they cannot.
namespace kiln {

struct StatisticsOptions {
  bool as_json = false;
  bool as_markdown = false;
  bool of_last_build = false;
  bool of_server = false;
};

void show_statistics(const StatisticsOptions& options);
// Of the last build, if `file` is empty.
void show_explanation(const std::string& file, bool as_json);
// To standard output, if `path` is empty.
void write_trace(const std::string& path);
void show_dashboard(bool as_json);
void zero_statistics();
void clear_cache();
void show_settings();
void start_daemon();
void stop_daemon();
// The end of `kiln run`.
void finish_build(const std::string& name);

}  // namespace kiln
