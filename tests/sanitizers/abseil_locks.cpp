// Shows TSan the locks inside gRPC, which are Abseil's and uninstrumented. Without this, all that kiln hands
// from one of gRPC's threads to another looks like a race, and suppressing those would hide real ones.

#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <string>

namespace {

#define QUOTED(name) #name
#define TEXT_OF(name) QUOTED(name)

// The library's own definition of a function that this file replaces.
template <typename Function>
Function* original(const char* mangled_member) {
  const std::string release = TEXT_OF(ABSL_OPTION_INLINE_NAMESPACE_NAME);
  const std::string symbol = "_ZN4absl" + std::to_string(release.size()) + release + mangled_member;
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol.c_str()));
}

class Unlocked {
 public:
  explicit Unlocked(absl::Mutex* mutex) : mutex_(mutex) { __tsan_release(mutex_); }
  ~Unlocked() { __tsan_acquire(mutex_); }

 private:
  absl::Mutex* mutex_;
};

}  // namespace

void absl::Mutex::Lock() {
  static const auto lock = original<void(Mutex*)>("5Mutex4LockEv");
  lock(this);
  __tsan_acquire(this);
}

bool absl::Mutex::TryLock() {
  static const auto try_lock = original<bool(Mutex*)>("5Mutex7TryLockEv");
  if (!try_lock(this)) return false;
  __tsan_acquire(this);
  return true;
}

void absl::Mutex::Unlock() {
  static const auto unlock = original<void(Mutex*)>("5Mutex6UnlockEv");
  __tsan_release(this);
  unlock(this);
}

void absl::CondVar::Wait(Mutex* mutex) {
  static const auto wait = original<void(CondVar*, Mutex*)>("7CondVar4WaitEPNS0_5MutexE");
  const Unlocked meanwhile(mutex);
  wait(this, mutex);
}

// WaitWithTimeout() calls this.
bool absl::CondVar::WaitWithDeadline(Mutex* mutex, Time deadline) {
  static const auto wait =
      original<bool(CondVar*, Mutex*, Time)>("7CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE");
  const Unlocked meanwhile(mutex);
  return wait(this, mutex, deadline);
}
