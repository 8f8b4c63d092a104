#pragma once

// What the subcommands of `kiln` do. They throw if they cannot.
namespace kiln {

void show_statistics(bool as_json);
void zero_statistics();
void clear_cache();
void show_settings();
void start_daemon();
void stop_daemon();

}  // namespace kiln
