// Written by `effect-cuda build` from embed.cu, with NVRTC 13.2.
// Do not edit it: change the source, and build again.
import { BuiltModule, Param } from "effect-cuda"

// prettier-ignore
/** Loads the code until the scope closes, and gives its kernels and variables by name. */
export const load = BuiltModule.load({
  format: 1,
  kernels: {
    /** `embed(const float* table, unsigned int width, const unsigned int* tokens, unsigned int count, float* mean)` */
    embed: {
      symbol: "embed",
      signature: [Param.constPtr("f32"), Param.u32, Param.constPtr("u32"), Param.u32, Param.ptr("f32")]
    }
  },
  variables: {},
  code: [
    { architecture: "compute_75", brotli: "G8cLYJyFsfOioN/oF8zn5evCjloh4WXvok7v+Lk6IjWSPAA8AR2QPXIAx24yU/36AyAq7i08di7X0ia3eYLxr2t0L/tA46tkG7oSoQNmWVsjyXYRzyknw3bkpw3Vhv2Tz7m6Pj043T02X18OTH7yzdtaEZrfstfl4rBqbctClej7ncQVXdIIPTak+cig+cH1Zzs0sjhda0lt48sA4KEJVMFMroIUmL9i0GRmFxU4sNwU+0aXtFJB9OcAXnyR+MBmiRWlwLENAyjeyv8HplVQxh2EbsmHCnO4bzCPzGQxbs0Yr+Kt/1vNuKC2LwMoayuDYKLcWNmK2xwreec2OAwhKVpvEPuX3C4bGiapwItSkUjUx9V38ODWC09kflY2pJ1G2GUIwMUTXoethJaXpX0bQ1tANuoQExRu2SYFUB0CerKiN4XU1yby9k3gC0P9VNrGQNthWRoL+AKao1DSgP6AKmuipY1tS3ixAirLs4zKiC7b+eubJ6njQTB+Yf69vdD8r9litoIGqOTDuABc1NF1hQ6PzZAkgkSp4VBZEuFZwoeM25qE7doCZWmRdMS5ZGgCasgsyj2xiE9UL6Z5Ab0g7FvKkuZQNngrx0AXrYmV4YHDVnc3XaI8TBAW7q6KaoLrvIZv7zwU/A1RnSAo2mrtZJMFlgtMdkbZ7OXqsJOqeCBufJJ+zhcSwA1YcCjLh9ZUQntB8+ohgRHhocTJVn0cHMPAdTl0QldyGwxpkx1dA+0md66c854dniABvwAxByGdlJvIJivJ2gA2PhEqLAFyHlTQeZDZYG1bfFzhLhxsHPHkShKwwxNk4Bdg5mCks3Iyg4RsrADFuksIxZjDKVc0GABB84Iu+DTlFt1U6sQUTTia2imyHL5WGK5YZPeIs0iyVUEjLy6bPs+lnK7atObGR/Oiywdzu3WKDbKP1IcAdx5smDy42WJjC74uojEfx6CXXKGVXkFUCMKSR5ylwkuyVfmwmSHU17mp+h50RNUlbz3WlHkdd5DaR9Tx1qpCGvjgqpUvO/FrbJkANXOdBlxsWu+W6b+BT7bYjmJbbdv/2v8B" }
  ]
})
