// As much of the runtime's interface as a launcher and the C++ example use. `.ci/full` builds both with the real header.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int aclError;
typedef void* aclrtStream;

enum { ACL_SUCCESS };
enum aclDeviceInfo { ACL_DEVICE_INFO_VECTOR_CORE_NUM = 1 };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST };

extern "C" {
aclError aclInit(const char*);
aclError aclFinalize();
aclError aclrtSetDevice(int32_t);
aclError aclrtResetDevice(int32_t);
aclError aclrtGetDevice(int32_t*);
aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo, int64_t*);
aclError aclrtCreateStream(aclrtStream*);
aclError aclrtSynchronizeStream(aclrtStream);
aclError aclrtDestroyStream(aclrtStream);
aclError aclrtMalloc(void**, size_t, aclrtMemMallocPolicy);
aclError aclrtFree(void*);
aclError aclrtMemcpy(void*, size_t, const void*, size_t, aclrtMemcpyKind);
aclError aclrtGetLastError(aclrtLastErrLevel);
const char* aclGetRecentErrMsg();
}
