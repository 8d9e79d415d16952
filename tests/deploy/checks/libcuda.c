/* A stand-in for NVIDIA's driver library, on which the real cuda-bindings and pycuda can run the CUDA seam.
 * It shows that they take our arguments and answer as we expect. It has one stream's worth of state. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK, OUT_OF_MEMORY = 2, NO_CONTEXT = 201, CAPTURE_UNSUPPORTED = 900, CAPTURE_SPOILT = 901 };
typedef struct { int count; struct { void *to, *from; size_t size; } copies[16]; } Work;

static Work pending, *captured;
static int spoilt;
static __thread int depth;

#define IN_CONTEXT if (!depth) return NO_CONTEXT
#define ANSWER(name, type, value) int name(type *out) { *out = (type)(value); return OK; }
#define FREE(name) int name(void *thing) { IN_CONTEXT; free(thing); return OK; }

int cuInit(unsigned flags) { return OK; }
ANSWER(cuDriverGetVersion, int, 12060)
ANSWER(cuDeviceGet, int, 0)
ANSWER(cuDevicePrimaryCtxRetain, void *, 1)
ANSWER(cuCtxGetCurrent, void *, (long)(depth > 0))
int cuDevicePrimaryCtxRelease_v2(int device) { return OK; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Stand-in"); return OK; }
int cuDeviceGetAttribute(int *out, int attribute, int device) { *out = attribute == 75 ? 8 : 7; return OK; }
int cuDeviceComputeCapability(int *major, int *minor, int device) { *major = 8, *minor = 7; return OK; }
int cuGetErrorString(int error, const char **text) { *text = "refused"; return OK; }
int cuCtxPushCurrent_v2(void *context) { depth++; return OK; }
int cuCtxPopCurrent_v2(void **context) { IN_CONTEXT; depth--; if (context) *context = (void *)1; return OK; }

int cuMemAlloc_v2(void **out, size_t size) { IN_CONTEXT; return posix_memalign(out, 256, size) ? OUT_OF_MEMORY : OK; }
int cuMemHostAlloc(void **out, size_t size, unsigned flags) { return cuMemAlloc_v2(out, size); }
int cuStreamCreate(void **out, unsigned flags) { return cuMemAlloc_v2(out, 1); }
FREE(cuMemFree_v2) FREE(cuMemFreeHost) FREE(cuStreamDestroy_v2) FREE(cuGraphDestroy) FREE(cuGraphExecDestroy)

static int enqueue(void *to, void *from, size_t size) {
    IN_CONTEXT;
    Work *work = captured ? captured : &pending;
    work->copies[work->count].to = to, work->copies[work->count].from = from, work->copies[work->count++].size = size;
    return OK;
}
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t size, void *stream) { return enqueue(to, from, size); }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t size, void *stream) { return enqueue(to, from, size); }

int cuStreamSynchronize(void *stream) {
    if (captured) return spoilt = 1, CAPTURE_UNSUPPORTED;
    for (int i = 0; i < pending.count; i++) memcpy(pending.copies[i].to, pending.copies[i].from, pending.copies[i].size);
    pending.count = 0;
    return OK;
}
int cuStreamBeginCapture_v2(void *stream, int mode) { captured = calloc(1, sizeof(Work)), spoilt = 0; return OK; }
int cuStreamEndCapture(void *stream, Work **out) { *out = captured, captured = NULL; return spoilt ? CAPTURE_SPOILT : OK; }
int cuGraphInstantiateWithFlags(Work **out, Work *graph) { *(*out = malloc(sizeof(Work))) = *graph; return OK; }
int cuGraphLaunch(Work *graph, void *stream) { IN_CONTEXT; pending = *graph; return OK; }

int cuGetProcAddress_v2(const char *name, void **out, int version, unsigned long flags, int *status) {
    char newer[128];
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    snprintf(newer, sizeof newer, "%s_v2", name);
    if (!(*out = dlsym(self, newer))) *out = dlsym(self, name);
    return OK;
}
