#pragma once

// Gives a function the symbol of one in the C library, so that the tool calls ours.
#define STANDS_IN_FOR(name) __asm__(name) __attribute__((visibility("default")))
// Declares a function by glibc's second name for one that we stand in for.
#define OF_THE_C_LIBRARY(name) __asm__(name) __attribute__((visibility("default")))
