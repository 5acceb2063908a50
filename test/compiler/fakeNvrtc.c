// Stands in for one release of NVRTC, which the macros MAJOR, MINOR, PTX_VERSION and ARCHITECTURES describe. It ignores
// the source: its PTX has no kernel, and its cubin is the bytes of CUBIN, marked with the architecture that was asked for.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_OPTION = 5, CUBIN_ARCHITECTURE_BYTE = 49 };

static const int architectures[] = {ARCHITECTURES};
static unsigned char cubin[] = {CUBIN};
static char ptx[128], report[4096];

int nvrtcVersion(int *major, int *minor) { return *major = MAJOR, *minor = MINOR, 0; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = sizeof architectures / sizeof(int), 0; }
int nvrtcGetSupportedArchs(int *out) { return memcpy(out, architectures, sizeof architectures), 0; }

int nvrtcCreateProgram(void **program, const char *source, const char *name, int count, char **headers, char **names) {
  return *program = report, 0;
}
int nvrtcDestroyProgram(void **program) { return 0; }

// The log is the version, then the flags.
int nvrtcCompileProgram(void *program, int count, const char **flags) {
  snprintf(report, sizeof report, "%d.%d", MAJOR, MINOR);
  for (int i = 0; i < count; i++) {
    if (strcmp(flags[i], "--no-cache") == 0 && MAJOR == 12 && MINOR < 9) return INVALID_OPTION;
    if (strstr(flags[i], "--gpu-architecture=") == flags[i]) {
      int architecture = atoi(strchr(flags[i], '_') + 1);
      cubin[CUBIN_ARCHITECTURE_BYTE] = architecture;
      snprintf(ptx, sizeof ptx, ".version %.1f\n.target sm_%d\n.address_size 64\n", PTX_VERSION, architecture);
    }
    size_t used = strlen(report);
    snprintf(report + used, sizeof report - used, " %s", flags[i]);
  }
  return 0;
}

int nvrtcGetProgramLogSize(void *program, size_t *size) { return *size = strlen(report) + 1, 0; }
int nvrtcGetProgramLog(void *program, char *out) { return strcpy(out, report), 0; }
int nvrtcGetCUBINSize(void *program, size_t *size) { return *size = sizeof cubin, 0; }
int nvrtcGetCUBIN(void *program, char *out) { return memcpy(out, cubin, sizeof cubin), 0; }
int nvrtcGetPTXSize(void *program, size_t *size) { return *size = strlen(ptx) + 1, 0; }
int nvrtcGetPTX(void *program, char *out) { return strcpy(out, ptx), 0; }
