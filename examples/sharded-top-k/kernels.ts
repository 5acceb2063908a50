// Written by `effect-cuda build` from topK.cu, with NVRTC 13.2.
// Do not edit it: change the source, and build again.
import { BuiltModule, Param } from "effect-cuda"

// prettier-ignore
/** Loads the code until the scope closes, and gives its kernels and variables by name. */
export const load = BuiltModule.load({
  format: 1,
  kernels: {
    /** `keepBest(const Key* keys, unsigned int count, unsigned int span, unsigned int k, Key* best)` */
    keepBest: {
      symbol: "keepBest",
      signature: [Param.constPtr("u64"), Param.u32, Param.u32, Param.u32, Param.ptr("u64")]
    },
    /** `score(const float* matrix, unsigned int firstRow, unsigned int rows, const float* query, unsigned int dimensions, Key* keys)` */
    score: {
      symbol: "score",
      signature: [Param.constPtr("f32"), Param.u32, Param.u32, Param.constPtr("f32"), Param.u32, Param.ptr("u64")]
    }
  },
  variables: {},
  code: [
    { architecture: "compute_75", brotli: "G+soERWknBFJ5uQ9hI6DnOzR9IIfZI8JU4sqhUKx28552tTlHC3Tl0gPCGOBfHaoYIipZVvIyKo2k1ZZAZZLVZq+asT8tfZql0IXdEnBicPy+CrZvy+3x/9P50oEC8ENo42tkB1fV0h1oXgOhqLGJlZKnvFxNvRw0kxcTkNzMkgPvbDSqneSPdTjxBoWyUM2DVBfCYw1rziQz0M+/4jyt3bXy8lyOLt0vX06+RevPDZAKk6BBy+fa6vWfwsVCNb7iJpdoEb8ekjvFsvIy9z1oWvYRabk/lrg3rM6FmK6CGjDvGgiAQ2Yj60gWwX0Yk5Kvye1CkDQfZfDlCvGg+R0EbBsLrDKeq+SQy9+PZpZF/O26/fI/X0jnvhdrtZNC9WU/tZtnvmvujjSKDafCoxB+NKar0OAdfgD9OOTCzKtJ3V59sliWDCaxYbVdM36tOEMfmf/NnGaw8zEUS44yjqNXvvkq0mZsC/plJotZWebTrns1JxGiIsvAAIeOcsBzjxYxGXuISgWPLUpHXGxoiAYfs2oddWPwfLzNCzPr0h/HH44ik6lK4m+fppTYYRErIRxW6gPddD82ZF0rxF+nYd3q9BRxEmYPqYRcoV2xp2pi3uAThayj23sMkxjEWW2gC5rgmxw4n88YobmgsMNIaNRgRSLbWA8Gv+OlpZSY1mYfEp5E+4Jz7EEFcpejMorfqCxuk5llJw4Xirj7Lw8oCj2xqUeWPNLz6B/H/8LC6gqhQtNuhLerKS2mjC7rFLcR6RvW8+cbz+u49g60gTRtR9SAo/+JDgK4CWVh0XaKYylEgjWK/vy03NGQJvTWclLhxG1IQYgMYB+VvPTMOC9xKM0G3sZcjBQT/2Goo1kPkvEBzS/TEh8AwcIlmbEtHkbeWJ32htotCs6tIlPD3VsiHQkKPRo6AZOP2tpEPuJJUB0GIfoZlkue1ApcaqkXThw6ZnzzSX5JfsS9/N8jJ1kCvtD5ifdL/g0jiG9szMmzDNinaiyMrOcRPhdN3ka4kTefNLDeEu8YuvZY/mrl88xa449xmWoIpdpebyJinAZjN/Fyqi//aLdEbqEANgm4nxm4rYoUJ61MUnNBtc+9L98zzkfhW3n8grFeRReVqbQdyhO+JdnhNfR2J1rUrklALNc9DNLFhyBsxEXXKgFL/RbZPsySTrUYuyMM2FqQ5uUIbskRxw13nUs+T4NskaK6bjG05ZRUA6OIKNUq541aYKlnA7vQuukFw+E5Ruc1JGCcdXE7tRJ/6aysH31xq04T7cRyxFstBQREIEenXI8tU1ak/l6OvIanNWl/Av7XtzBq0E9fGlLXHJAWSbLJYX6VRfqJksyCyR6j9wWNtAGI8DBDCCTTs2Aw1YNT41FOt/zBSV0umLKQbd4Lr/Kg/lccAmd/7QVD0E/6AGTNWzZLFZVkKDpKkOysIHRruUI41kjnkyNHLBvsLh2RrzkMKODKpBw1u6CX9V+Mu3QgXfUWv+EpO0S2trQ9iFrA7nqfgHp8grbYJRiAb01LTUjkzbAql4QJxcOeseKzTxFEzFf8q6GL5RAwSFsHZB0OXM9A8wKnyzGmtUoTfhvialceKEDVFOpVh5859ISq1wplBTs5Qw1XP28Sc1z+/8vn7AshJegFy2ekaVmyODz6BeDZcOn/8WIlfP+JCP3gTl71iumbaJuwdKZ6VITAnVnkUaC9ckulhbGyDkcO2evij0t1C1UOvO41IJA3XlJI8H65BRLC2PkHI6ds3fFmzbqFi6dv1HGUhsCDWeQRoKNySyWFsbJORw756IrarpRt+gymO1SNwQazk0aCTYmT7G0ME7O4dg5F1Nxpwd1iymDOS71QKDhfKSRYH2eWcXSwjg5h2PnXGxFTC/qFlsGM13qhUDDWaSRYGOyi6WFcXIOx865SMWeDuoWKYN5XOpAoOG8pJFgY3KKpYVxcg7Hzrm4ijd9qFtc6XxWudQHgYYzSCPBxmQWSwvj5ByOnfMHqjBq3BIFDPcPqtBAxw46oYAMDXaaaIixYZwpLJoZSyLBYYlkoLrvKCCXgjLQiUUKMDTYOaIhxvwUuAqLZsaSSHBYIhms7hgl5FJYBjq0SAmGBjsiGmJsGMeFRTNjSSQ4LJEMVfceFeRSVAY6Y5EKDA12lmiIsWGcFBbNjCWR4LBEMlzdb9SQS3HxLOiytBofeL3wlVuFq7sy1G04v/Um3LTw+97BZGctvt71+X0U/GDdTlnCxiOMPWXeH6DGunaXIEmvndNrDVLh8OhrbgKdAg==" }
  ]
})
