// Random numbers, hashes, long integers and the maths library.
#include "common.cuh"

KERNEL philox(uint4* out, unsigned long long seed) {
  uint4 c = {unsigned(globalIndex()), 0, 0, 0};
  uint2 key = {unsigned(seed), unsigned(seed >> 32)};
  for (int round = 0; round < 10; round++) {
    c = {__umulhi(0xcd9e8d57, c.z) ^ c.y ^ key.x, 0xcd9e8d57 * c.z, __umulhi(0xd2511f53, c.x) ^ c.w ^ key.y, 0xd2511f53 * c.x};
    key = {key.x + 0x9e3779b9, key.y + 0xbb67ae85};
  }
  out[globalIndex()] = c;
}

struct SplitMix {
  uint64_t state;
  __device__ uint64_t next() {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  __device__ double uniform() { return (next() >> 11) * 0x1p-53; }
};

KERNEL monteCarloPi(int* hits, int samples) {
  SplitMix random{uint64_t(globalIndex())};
  int inside = 0;
  for (int i = 0; i < samples; i++) {
    double x = random.uniform(), y = random.uniform();
    inside += fma(x, x, y * y) < 1;
  }
  atomicAdd(hits, inside);
}

KERNEL boxMuller(double2* out) {
  SplitMix random{uint64_t(globalIndex()) << 20};
  double radius = sqrt(-2 * log(random.uniform())), s, c;
  sincos(6.283185307179586 * random.uniform(), &s, &c);
  out[globalIndex()] = {radius * c, radius * s};
}

__device__ unsigned rotate(unsigned x, int n) { return __funnelshift_l(x, x, n); }

KERNEL sha1Block(const unsigned* in, unsigned* out) {
  unsigned w[80], h[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  for (int i = 0; i < 16; i++) w[i] = __byte_perm(in[globalIndex() * 16 + i], 0, 0x0123);
  for (int i = 16; i < 80; i++) w[i] = rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
  unsigned a = h[0], b = h[1], c = h[2], d = h[3], e = h[4];
#pragma unroll
  for (int i = 0; i < 80; i++) {
    unsigned f = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                 : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                 : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                          : (b ^ c ^ d) + 0xca62c1d6;
    unsigned next = rotate(a, 5) + f + e + w[i];
    e = d, d = c, c = rotate(b, 30), b = a, a = next;
  }
  unsigned state[5] = {a, b, c, d, e};
  for (int i = 0; i < 5; i++) out[globalIndex() * 5 + i] = h[i] + state[i];
}

KERNEL crc32(const unsigned char* in, unsigned* out, int length) {
  __shared__ unsigned table[256];
  unsigned entry = threadIdx.x, crc = ~0u;
  for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
  table[threadIdx.x] = entry;
  __syncthreads();
  for (int i = 0; i < length; i++) crc = table[(crc ^ in[threadIdx.x * length + i]) & 255] ^ crc >> 8;
  out[threadIdx.x] = ~crc;
}

KERNEL modularPower(const uint64_t* in, uint64_t* out) {
  uint64_t base = in[globalIndex()], modulus = in[globalIndex() + 1] | 1, result = 1;
  for (unsigned exponent = 1001; exponent != 0; exponent >>= 1) {
    if (exponent & 1) result = (unsigned __int128)result * base % modulus;
    base = (unsigned __int128)base * base % modulus;
  }
  out[globalIndex()] = result + (long long)base / ((long long)modulus >> 40 | 1);
}

KERNEL addLong(const uint4* in, uint4* out) {
  uint4 a = in[globalIndex()], b = in[globalIndex() + 1];
  asm("{\n .reg .u32 t;\n .reg .pred p;\n"
      "add.cc.u32 %0, %0, %4;\n addc.cc.u32 %1, %1, %5;\n madc.lo.cc.u32 %2, %2, %6, %7;\n addc.u32 t, %3, 0;\n"
      "again: shr.u32 t, t, 3;\n setp.gt.u32 p, t, 1000;\n @p bra again;\n mov.u32 %3, t;\n}"
      : "+r"(a.x), "+r"(a.y), "+r"(a.z), "+r"(a.w)
      : "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w));
  out[globalIndex()] = a;
}

KERNEL mandelbrot(unsigned short* out) {
  float cx = fmaf(threadIdx.x, 0.09375f, -2), cy = fmaf(blockIdx.x, 0.0625f, -1), x = 0, y = 0;
  int steps = 0;
  for (; steps < 200 && fmaf(x, x, y * y) < 4; steps++) {
    float next = fmaf(x, x, fmaf(-y, y, cx));
    y = fmaf(2 * x, y, cy);
    x = next;
  }
  out[globalIndex()] = steps;
}

KERNEL blackScholes(const float* in, float* out) {
  float spot = 30 + 20 * in[globalIndex()], years = 1.5f + in[globalIndex() + 1], spread = 0.3f * sqrtf(years);
  float d = __fdividef(__logf(spot / 30) + 0.065f * years, spread);
  out[globalIndex()] = spot * normcdff(d) - 30 * __expf(-0.02f * years) * normcdff(d - spread);
}

template <typename T> __device__ void tabulate(const T* in, T* out) {
  T x = in[globalIndex()], size = fabs(x);
  int exponent;
  T results[] = {sin(x * 1e6f), cos(x),        tan(x),         exp(x),         log(size),   pow(size, x), atan2(x, T(2)),
                 asin(x / 8),   erf(x),        cbrt(x),        tgamma(size),   sinh(x),     log1p(size),  hypot(x, T(3)),
                 round(x),      floor(x),      fmod(x, T(.3)), ldexp(x, 5),    expm1(x),    1 / x,        frexp(x, &exponent),
                 rsqrt(size),   T(llrint(x)),  erfc(x),        remainder(x, T(.7))};
  for (int i = 0; i < 25; i++) out[globalIndex() * 25 + i] = results[i];
}

KERNEL floatLibrary(const float* in, float* out) { tabulate(in, out); }
KERNEL doubleLibrary(const double* in, double* out) { tabulate(in, out); }

KERNEL intrinsics(const unsigned* in, unsigned* out) {
  unsigned a = in[globalIndex()], b = in[globalIndex() + 1];
  unsigned results[] = {__vadd4(a, b),     __vsubss2(a, b),   __vabsdiffu4(a, b), __vsadu4(a, b),     __vmaxs2(a, b),
                        __vcmpgtu4(a, b),  __vavgu4(a, b),    __vaddus4(a, b),    __vminu4(a, b),     __vseteq2(a, a),
                        __vabsdiffs2(a, b), __vsads4(a, b),   __vnegss4(a),       __vabs2(a),         __vhaddu2(a, b),
                        __usad(a, b, 7),   __umul24(a, b),    __uhadd(a, b),      __fns(a, 3, 4),     unsigned(__clzll(b)),
                        __vimax3_u16x2(a, b, 9), unsigned(__viaddmax_s32_relu(a >> 1, -int(b >> 1), -5))};
  for (int i = 0; i < 22; i++) out[globalIndex() * 22 + i] = results[i];
}
