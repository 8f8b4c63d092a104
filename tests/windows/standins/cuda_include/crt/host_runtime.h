// What the stub that cicc generates needs in order to compile. The objects are never run.
#pragma once

extern "C" void standin_register(const void* thing);
extern "C" void standin_launch(const void* kernel, const void** arguments);

#define __cudaLaunchPrologue(count)   \
  const void* arguments[(count) + 1]; \
  const void** next_argument = arguments
#define __cudaSetupArg(argument, offset) *next_argument++ = &(argument)
#define __cudaSetupArgSimple __cudaSetupArg
#define __cudaLaunch(kernel, ...) standin_launch(kernel, arguments)

#define __cudaRegisterBinary(callback) (standin_register(&__fatDeviceText), (callback)(0))
#define __cudaRegisterEntry(handle, kernel, ...) standin_register((const void*)(kernel))
#define __cudaRegisterVariable(...)
#define __nv_dummy_param_ref(parameter)

static char __nv_init_managed_rt_with_module(void**) { return 0; }
