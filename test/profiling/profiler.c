// Stands in for a profiler. NVTX loads it from NVTX_INJECTION64_PATH, and it writes a line for each call to PROFILER_LOG.
#define NVTX_NO_IMPL
#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static FILE *calls;

// A double cannot tell these ids apart, and a signed integer cannot hold them.
static nvtxRangeId_t nextId = 0xfedcba9876543210;

static nvtxRangeId_t start(const char *name) {
  fprintf(calls, "start %" PRIx64 " %s\n", nextId, name);
  fflush(calls);
  return nextId++;
}

static void end(nvtxRangeId_t id) {
  fprintf(calls, "end %" PRIx64 "\n", id);
  fflush(calls);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exportTable) {
  const NvtxExportTableCallbacks *callbacks = exportTable(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
  *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
  *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;

  calls = fopen(getenv("PROFILER_LOG"), "a");
  fprintf(calls, "attached on %s thread\n", syscall(SYS_gettid) == getpid() ? "the main" : "another");
  fflush(calls);
  return 1;
}
