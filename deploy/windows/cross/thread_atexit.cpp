// Replaces the runtime's registration of thread_local destructors, with which RocksDB corrupts the heap as
// its threads exit. The likely cause is that emulated thread-local storage is freed before the destructors
// run. Here they run first, from a pthread key that is made before the emulation's own.
#include <pthread.h>

namespace {

struct Destructor {
  void (*destroy)(void*);
  void* object;
  Destructor* next;
};

pthread_key_t destructors;

void run_destructors(void* head) {
  for (auto* entry = static_cast<Destructor*>(head); entry != nullptr;) {
    Destructor* next = entry->next;
    entry->destroy(entry->object);
    delete entry;
    entry = next;
  }
}

[[gnu::constructor(101)]] void make_key() { pthread_key_create(&destructors, run_destructors); }

}  // namespace

extern "C" int __cxa_thread_atexit(void (*destroy)(void*), void* object, void* /*module*/) {
  auto* head = static_cast<Destructor*>(pthread_getspecific(destructors));
  return pthread_setspecific(destructors, new Destructor{destroy, object, head});
}
