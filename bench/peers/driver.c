// The C contestant, on the driver API. It speaks the protocol of bench/harness/Contestant.ts.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The driver is opened at run time, so that building needs only cuda.h. Its macros pick each function's version.
#define FUNCTIONS(X)                                                                                              \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuDeviceGet) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) \
  X(cuModuleLoad) X(cuModuleGetFunction) X(cuStreamCreate) X(cuStreamSynchronize) X(cuLaunchKernel)               \
  X(cuLaunchKernelEx) X(cuMemAlloc) X(cuMemFree) X(cuMemAllocHost) X(cuMemFreeHost) X(cuMemAllocAsync)            \
  X(cuMemFreeAsync) X(cuMemsetD32Async) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuDeviceGetDefaultMemPool)    \
  X(cuMemPoolSetAttribute) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags)           \
  X(cuGraphLaunch)
#define QUOTE(name) #name
#define DECLARE(name) __typeof__(name)* name;
#define LOAD(name) if (!(cu.name = dlsym(library, QUOTE(name)))) fail("the driver lacks", QUOTE(name));
#define CU(call) check(cu.call, #call)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { BLOCK = 256, ELEMENTS = 1024, GRAPH_LAUNCHES = 100, TEMPORARY_BYTES = 1 << 20, MAX_SAMPLES = 4096 };

static struct { FUNCTIONS(DECLARE) } cu;
static CUstream stream;
static CUfunction saxpy;
static CUdeviceptr x, y;
static float a = 1, ones[ELEMENTS], result[ELEMENTS];
static int n = BLOCK, extended;
static void* arguments[] = {&a, &x, &y, &n};
static CUlaunchConfig config = {.gridDimX = 1, .gridDimY = 1, .gridDimZ = 1, .blockDimX = BLOCK, .blockDimY = 1, .blockDimZ = 1};
static CUgraphExec graph;
static double samples[MAX_SAMPLES];

static void fail(const char* what, const char* detail) {
  printf("{\"error\":\"%s %s\"}\n", what, detail);
  exit(1);
}

static inline void check(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  const char* name = NULL;
  cu.cuGetErrorName(status, &name);
  char function[64];
  sscanf(call, "%63[^(]", function);
  fail(function, name ? name : "failed");
}

static double microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static void finish(void) { CU(cuStreamSynchronize(stream)); }

static void launch(void) {
  if (extended) CU(cuLaunchKernelEx(&config, saxpy, arguments, NULL));
  else CU(cuLaunchKernel(saxpy, config.gridDimX, 1, 1, BLOCK, 1, 1, 0, stream, arguments, NULL));
}

static void launchAndWait(void) {
  launch();
  finish();
}

static void launchesAndWait(void) {
  for (int i = 0; i < GRAPH_LAUNCHES; i++) launch();
  finish();
}

static void replay(void) { CU(cuGraphLaunch(graph, stream)); }

static void replayAndWait(void) {
  replay();
  finish();
}

static void roundTrip(void) {
  CU(cuMemcpyHtoDAsync(x, ones, sizeof ones, stream));
  launch();
  CU(cuMemcpyDtoHAsync(result, y, sizeof result, stream));
  finish();
}

static void temporary(void) {
  CUdeviceptr pointer;
  CU(cuMemAllocAsync(&pointer, TEMPORARY_BYTES, stream));
  CU(cuMemFreeAsync(pointer, stream));
}

typedef struct {
  const char* name;
  void (*step)(void);
  int launches, elements, timesWait;
} Loop;

static const Loop loops[] = {
    {"launch", launch, 1, BLOCK, 0},
    {"prepared", launch, 1, BLOCK, 0},
    {"launch-wait", launchAndWait, 1, BLOCK, 0},
    {"launches-wait", launchesAndWait, GRAPH_LAUNCHES, BLOCK, 0},
    {"graph-wait", replayAndWait, GRAPH_LAUNCHES, BLOCK, 0},
    {"graph", replay, GRAPH_LAUNCHES, BLOCK, 1},
    {"round-trip", roundTrip, 1, ELEMENTS, 0},
    {"temporary", temporary, 0, BLOCK, 0},
};

// Microseconds a step, for each of `count` bursts after one that warms up. Every launch adds 1 to y.
static void timeLoop(const Loop* loop, int count, long steps) {
  n = loop->elements;
  config.gridDimX = n / BLOCK;
  CU(cuMemsetD32Async(y, 0, ELEMENTS, stream));
  for (int burst = -1; burst < count; burst++) {
    double start = microseconds();
    for (long step = 0; step < steps; step++) loop->step();
    if (loop->timesWait) finish();
    if (burst >= 0) samples[burst] = (microseconds() - start) / steps;
    finish();
  }
  CU(cuMemcpyDtoHAsync(result, y, sizeof result, stream));
  finish();
  for (int i = 0; i < n; i++) {
    if (result[i] != (float)((count + 1) * steps * loop->launches)) fail("wrong result of", loop->name);
  }
}

static void* allocate(size_t bytes) {
  void* memory = malloc(bytes);
  if (!memory) fail("malloc", "failed");
  return memory;
}

// An array on the host and its copy on the device, kept from round to round.
static struct { size_t bytes; int pinned; unsigned* host; CUdeviceptr device; } held;

static unsigned pattern(size_t index) { return (unsigned)index * 2654435761u + 1; }

static void copy(int up, unsigned* host) {
  if (up) CU(cuMemcpyHtoDAsync(held.device, host, held.bytes, stream));
  else CU(cuMemcpyDtoHAsync(host, held.device, held.bytes, stream));
  finish();
}

static void hold(size_t bytes, int pinned) {
  if (held.bytes == bytes && held.pinned == pinned) return;
  if (held.bytes != 0) CU(cuMemFree(held.device));
  if (held.pinned) CU(cuMemFreeHost(held.host));
  else free(held.host);
  held.bytes = bytes;
  held.pinned = pinned;
  if (pinned) CU(cuMemAllocHost((void**)&held.host, bytes));
  else held.host = allocate(bytes);
  CU(cuMemAlloc(&held.device, bytes));
  for (size_t i = 0; i < bytes / 4; i++) held.host[i] = pattern(i);
  copy(1, held.host);
}

// GB/s, to completion. To verify, the destination is cleared first and compared afterwards.
static void timeCopy(const char* name, int count, size_t bytes, int verify) {
  int up = strstr(name, "upload") != NULL, fresh = strstr(name, "new") != NULL;
  hold(bytes, strstr(name, "pinned") != NULL);
  if (verify && up) CU(cuMemsetD32Async(held.device, 0, bytes / 4, stream));
  if (verify && !up && !fresh) memset(held.host, 0, bytes);
  unsigned* host = held.host;
  for (int sample = -1; sample < count; sample++) {
    if (host != held.host) free(host);
    double start = microseconds();
    if (fresh) host = allocate(bytes);
    copy(up, host);
    if (sample >= 0) samples[sample] = bytes / (microseconds() - start) / 1e3;
  }
  if (verify && up) copy(0, host);
  for (size_t i = 0; verify && i < bytes / 4; i++) {
    if (host[i] != pattern(i)) fail("wrong result of", name);
  }
  if (host != held.host) free(host);
}

static int ascending(const void* left, const void* right) {
  double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

static void chooseFasterLaunch(void) {
  enum { TRIALS = 21 };
  double times[2][TRIALS];
  for (int trial = 0; trial < TRIALS; trial++) {
    for (extended = 0; extended < 2; extended++) {
      timeLoop(&loops[0], 1, 500);
      times[extended][trial] = samples[0];
    }
  }
  for (int i = 0; i < 2; i++) qsort(times[i], TRIALS, sizeof(double), ascending);
  extended = times[1][TRIALS / 2] < times[0][TRIALS / 2];
}

static void start(const char* image) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) {
    puts("{\"missing\":\"libcuda.so.1 was not found\"}");
    exit(0);
  }
  FUNCTIONS(LOAD)
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUmemoryPool pool;
  cuuint64_t keepEverything = ~0ull;
  CU(cuInit(0));
  CU(cuDeviceGet(&device, 0));
  CU(cuDevicePrimaryCtxRetain(&context, device));
  CU(cuCtxSetCurrent(context));
  CU(cuModuleLoad(&module, image));
  CU(cuModuleGetFunction(&saxpy, module, "saxpy"));
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  config.hStream = stream;
  CU(cuDeviceGetDefaultMemPool(&pool, device));
  CU(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keepEverything));
  CU(cuMemAlloc(&x, sizeof ones));
  CU(cuMemAlloc(&y, sizeof ones));
  for (int i = 0; i < ELEMENTS; i++) ones[i] = 1;
  CU(cuMemcpyHtoDAsync(x, ones, sizeof ones, stream));
  chooseFasterLaunch();

  CUgraph captured;
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  for (int i = 0; i < GRAPH_LAUNCHES; i++) launch();
  CU(cuStreamEndCapture(stream, &captured));
  CU(cuGraphInstantiateWithFlags(&graph, captured, 0));
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc != 2) fail("usage:", "driver kernels.ptx");
  start(argv[1]);
  int version, count, verify;
  CU(cuDriverGetVersion(&version));
  printf("{\"facts\":{\"cudaDriver\":%d,\"cudaHeader\":%d,\"compiler\":\"%s\",\"launch\":\"%s\"}}\n", version,
         CUDA_VERSION, __VERSION__, extended ? "cuLaunchKernelEx" : "cuLaunchKernel");

  char name[32];
  long size;
  while (scanf("%31s %d %ld %d", name, &count, &size, &verify) == 4) {
    if (count < 1 || count > MAX_SAMPLES || size < 1) fail("bad request for", name);
    int index = 0;
    while (index < COUNT(loops) && strcmp(loops[index].name, name) != 0) index++;
    if (index < COUNT(loops)) timeLoop(&loops[index], count, size);
    else if (strstr(name, "load")) timeCopy(name, count, size, verify);
    else fail("unknown work", name);
    printf("{\"series\":{\"value\":[");
    for (int i = 0; i < count; i++) printf("%s%.6g", i ? "," : "", samples[i]);
    puts("]}}");
  }
  return 0;
}
