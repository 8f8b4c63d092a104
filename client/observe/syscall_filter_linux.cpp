#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <vector>

#include "client/observe/syscall_filter.h"
#include "client/observe/tracee.h"

namespace kiln {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// Newer than some distributions' kernel headers.
constexpr unsigned kWaitKillable = 1U << 5;
constexpr unsigned long kSetListenerFlags = _IOW('!', 4, uint64_t);
constexpr unsigned long kWakeOnSameCore = 1;

// execve is left out so that strace and debuggers still see it: a listener outranks their filters.
// The Start calls, which C runtimes and Go make first, stand for it.
constexpr SyscallRow kSyscalls[] = {
    {SYS_openat, Action::Open, 0, 1, 2},
    {SYS_readlinkat, Action::Resolve, 0, 1, -1, false},
    {SYS_write, Action::WriteBytes},
    {SYS_newfstatat, Action::Inspect, 0, 1, 3},
    {SYS_statx, Action::Inspect, 0, 1, 2},
    {SYS_faccessat, Action::Probe, 0, 1},
    {SYS_faccessat2, Action::Probe, 0, 1, 3},
    {SYS_openat2, Action::OpenHow, 0, 1, 2},
    {SYS_mkdirat, Action::Write, 0, 1},
    {SYS_mknodat, Action::Write, 0, 1},
    {SYS_symlinkat, Action::Write, 1, 2},
    {SYS_linkat, Action::Opaque},
    {SYS_truncate, Action::Update, -1, 0},
    {SYS_unlinkat, Action::Remove, 0, 1},
    {SYS_renameat, Action::Rename, 0, 1},
    {SYS_renameat2, Action::Rename, 0, 1},
    {SYS_chdir, Action::ChangeDirectory, -1, 0},
    {SYS_fchdir, Action::ChangeDirectory},
    {SYS_connect, Action::Connect},
    {SYS_brk, Action::Start},
    {SYS_set_tid_address, Action::Start},
    {SYS_sched_getaffinity, Action::Start},
    {SYS_uname, Action::AskHost},
    {SYS_pwrite64, Action::WriteBytes},
    {SYS_writev, Action::WriteVector},
    {SYS_pwritev, Action::WriteVector},
    {SYS_pwritev2, Action::WriteVector},
    {SYS_exit_group, Action::Exit},
    {SYS_mount, Action::Opaque},
    {SYS_umount2, Action::Opaque},
    {SYS_move_mount, Action::Opaque},
    {SYS_chroot, Action::Opaque},
    {SYS_pivot_root, Action::Opaque},
    {SYS_setns, Action::Opaque},
    {SYS_open_by_handle_at, Action::Opaque},
    {SYS_io_uring_setup, Action::Opaque},
#if defined(__x86_64__)
    {SYS_open, Action::Open, -1, 0, 1},
    {SYS_stat, Action::Inspect, -1, 0},
    {SYS_lstat, Action::Inspect, -1, 0, -1, false},
    {SYS_access, Action::Probe, -1, 0},
    {SYS_readlink, Action::Resolve, -1, 0, -1, false},
    {SYS_creat, Action::Write, -1, 0},
    {SYS_mkdir, Action::Write, -1, 0},
    {SYS_mknod, Action::Write, -1, 0},
    {SYS_symlink, Action::Write, -1, 1},
    {SYS_link, Action::Opaque},
    {SYS_unlink, Action::Remove, -1, 0},
    {SYS_rmdir, Action::Remove, -1, 0},
    {SYS_rename, Action::Rename, -1, 0},
#endif
};

// A call in the table that goes through when `test` of one argument against `value` gives `outcome`.
struct Exemption {
  int number;
  int argument;
  uint16_t test;
  uint32_t value;
  bool outcome;
};

constexpr Exemption kExemptions[] = {
    {SYS_newfstatat, 3, BPF_JSET, AT_EMPTY_PATH, true},  // How glibc spells fstat().
    {SYS_brk, 0, BPF_JEQ, 0, false},
};

sock_filter load(size_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset)); }

sock_filter jump(uint16_t test, uint32_t value, uint8_t skip_if_true, uint8_t skip_if_false) {
  return BPF_JUMP(static_cast<uint16_t>(BPF_JMP | test | BPF_K), value, skip_if_true, skip_if_false);
}

std::vector<sock_filter> filter_program() {
  const sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  const sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  std::vector<sock_filter> program = {load(offsetof(seccomp_data, arch)), jump(BPF_JEQ, kArchitecture, 1, 0),
                                      notify, load(offsetof(seccomp_data, nr))};
  for (const Exemption& rule : kExemptions) {
    program.insert(program.end(), {jump(BPF_JEQ, rule.number, 0, 4),
                                   load(offsetof(seccomp_data, args) + sizeof(uint64_t) * rule.argument),
                                   jump(rule.test, rule.value, 0, 1), rule.outcome ? allow : notify,
                                   rule.outcome ? notify : allow});
  }
  for (const SyscallRow& row : kSyscalls)
    program.insert(program.end(), {jump(BPF_JEQ, row.number, 0, 1), notify});
  program.push_back(allow);
  return program;
}

// From 5.8 a listener can both let a call go on and tell that its last process is gone.
bool kernel_is_recent() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "5.8") >= 0;
}

// Some containers forbid the call through which the listener reads a path.
bool can_read_memory() {
  const char source = 0;
  char copy = 0;
  return Tracee(getpid()).read(reinterpret_cast<uintptr_t>(&source), &copy, 1);
}

}  // namespace

const SyscallRow* find_syscall(uint32_t architecture, int number) {
  if (architecture != kArchitecture) return nullptr;
  for (const SyscallRow& row : kSyscalls) {
    if (row.number == number) return &row;
  }
  return nullptr;
}

Handle install_syscall_filter() {
  if (!kernel_is_recent() || !can_read_memory() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return {};
  std::vector<sock_filter> instructions = filter_program();
  const sock_fprog program{static_cast<unsigned short>(instructions.size()), instructions.data()};
  // Without SPEC_ALLOW, older kernels slow the compiler down with speculation barriers.
  constexpr unsigned kFlags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  for (const unsigned flags : {kFlags | kWaitKillable, kFlags}) {
    Handle listener(static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program)));
    if (!listener) continue;
    ioctl(listener.get(), kSetListenerFlags, kWakeOnSameCore);  // Halves the cost of a call, from 6.6.
    return listener;
  }
  return {};
}

}  // namespace kiln
