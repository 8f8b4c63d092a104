// The wrapper that fatbinary's generated file fills in.
#pragma once

struct __fatBinC_Wrapper_t {
  int magic, version;
  const unsigned long long* code;
  void* unused;
};
