// A library that the package knows nothing of. It has the parameters that cuBLAS, NCCL and IPC need.
#include <stdint.h>
#include <string.h>

typedef struct { char internal[128]; } Id;        // passed in memory
typedef struct { float x, y; } Complex;           // passed in a floating-point register
typedef struct { int kind; double weight; } Pair; // split between two kinds of register

int otherScale(float a, int n, double b, float *single, double *wide) { return *single = a * n, *wide = b * n, 0; }
int otherSumId(int before, Id id, int after, int *sum) {
  *sum = 1000000 * before + 100000 * after;
  for (int i = 0; i < 128; i++) *sum += (unsigned char)id.internal[i];
  return 0;
}
int otherMix(Complex z, Pair pair, int64_t offset, double *result) {
  return *result = z.x + 10 * z.y + 100 * pair.kind + pair.weight + offset, 0;
}
int otherJoin(int count, const char *const *words, char *text) {
  for (int i = 0; i < count; i++) strcat(text, words[i]);
  return count == 0 ? 7 : 0;
}
