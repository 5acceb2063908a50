// The mean of some rows of a table, one thread to a column.
// It trusts the tokens. One far outside the table faults, and so stands for any bug that a request can set off.
extern "C" __global__ void embed(const float* table, unsigned width, const unsigned* tokens, unsigned count, float* mean) {
  unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= width) return;
  float sum = 0;
  for (unsigned i = 0; i < count; i++) sum += table[(size_t)tokens[i] * width + column];
  mean[column] = count == 0 ? 0 : sum / count;
}
