#pragma once

#include <windows.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/base/wide_text.h"
#include "common/os/files.h"

// What the _windows files share.
namespace kiln::win32 {

// NOLINTNEXTLINE(performance-no-int-to-ptr)
inline HANDLE raw(Descriptor descriptor) { return reinterpret_cast<HANDLE>(descriptor); }
inline HANDLE raw(const Handle& handle) { return raw(handle.get()); }
// Takes both of the values by which calls fail.
inline Handle own(HANDLE handle) {
  return handle == nullptr ? Handle() : Handle(reinterpret_cast<Descriptor>(handle));
}

// Throws std::system_error with a portable code where there is one.
[[noreturn]] void throw_last_error(const std::string& what);

// As in S-1-5-21-…. Empty if it cannot be told.
std::string user_of(HANDLE process);
// Each logon has drive letters of its own.
std::string own_logon();

// Lets no other user near what is created with it.
class OnlyThisUser {
 public:
  OnlyThisUser();
  OnlyThisUser(const OnlyThisUser&) = delete;
  OnlyThisUser& operator=(const OnlyThisUser&) = delete;
  ~OnlyThisUser() { LocalFree(attributes_.lpSecurityDescriptor); }

  SECURITY_ATTRIBUTES* get() { return &attributes_; }

 private:
  SECURITY_ATTRIBUTES attributes_{sizeof attributes_};
};

}  // namespace kiln::win32
