#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kiln {

// The log of a daemon or a worker, for faults that no caller hears of. For any number of threads.

inline constexpr size_t kMaxLogBytes = 256 << 10;

// When the file passes the limit it becomes PATH.old, in place of the one before. Until this call, nothing is
// logged.
void open_log(std::string path);
// Leaves out a line that repeats the one before within a minute.
void log_line(std::string_view text);
// Also prints it on standard error.
void say_and_log(std::string_view text);
// For work that no answer depends on. Logs "cannot ACTIVITY: ..." if it throws.
void log_failure_of(std::string_view activity, const std::function<void()>& work);

}  // namespace kiln
