// The sanitizers' settings, as part of each program. Variables would miss workers and reach compilers.

// Reports go to files, because a daemon has no stderr. Compilers would inherit a limit on core dumps.
#define COMMON_OPTIONS                                         \
  "log_path=" KILN_SANITIZER_REPORTS                           \
  "/report:log_exe_name=1:print_cmdline=1:disable_coredump=0:" \
  "handle_abort=1:handle_sigill=1:print_suppressions=0"

extern "C" {

const char* __asan_default_options() { return COMMON_OPTIONS ":strict_init_order=1"; }

const char* __ubsan_default_options() { return COMMON_OPTIONS ":print_stacktrace=1"; }

const char* __tsan_default_options() { return COMMON_OPTIONS ":atexit_sleep_ms=0:second_deadlock_stack=1"; }

const char* __tsan_default_suppressions() {
  return
#include "races.inc"
      ;
}
}
