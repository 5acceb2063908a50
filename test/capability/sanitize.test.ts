import * as FastCheck from "fast-check"
import { describe, expect, it } from "vitest"
import { MAX_LENGTH, sanitize } from "../../src/errors/sanitize.js"

const seeded = { seed: 7, numRuns: 300 }

describe("sanitize", () => {
  it.each([
    ["could not open /home/ada/k.ptx: gone", "could not open <path>: gone"],
    ["tried (/usr/lib/libcuda.so.1), ~/lib/a.so and ~ada/b.so", "tried (<path>), <path>"],
    ["LD_LIBRARY_PATH=/opt/a:/opt/b", "LD_LIBRARY_PATH=<path>:<path>"],
    ["flags -I/home/ada/include", "flags -I<path>"],
    ["/home/ada/k.cu(12): error", "<path>(12): error"],
    ["/home/Ada King Lovelace/k.cu is empty", "<path> is empty"],
    ["/home/o'brien/józef/k.cu", "<path>"],
    [`open '/srv/my kernels' or "C:\\My Kernels"`, `open '<path>' or "<path>"`],
    ["C:\\Program Files (x86)\\NVIDIA Corporation\\nvcuda.dll is old", "<path> is old"],
    ["at d:/work/k.cu, \\\\server\\share\\k.cu; \\\\?\\C:\\k.cu", "at <path>, <path>; <path>"],
    ['{"file":"C:\\\\Users\\\\ada\\\\k.cu"}', '{"file":"<path>"}'],
    ["at file:///home/ada/app.js:3:1", "at <path>:3:1"],
    ["link->/home/ada/k", "link-><path>"]
  ])("masks the paths in %s", (text, masked) => expect(sanitize(text)).toBe(masked))

  const secrets = [
    "https://ada:hunter2@example.com/k.ptx",
    "https://hunter2@example.com",
    "redis://:hunter2@cache",
    "postgres://ada:a/b@hunter2@db/x",
    "https://example.com/k?access_token=hunter2&x=1",
    "https://example.com/k?x=1&sig=hunter2",
    "Authorization: Bearer hunter2",
    "proxy-authorization: Digest user=a, response=hunter2",
    "Cookie: a=1; b=hunter2",
    "sent bearer hunter2",
    "sent Basic hunter2hunter2==",
    "password=hunter2",
    "password=a,b;c&hunter2",
    "DB_PASSWORD = hunter2",
    "AWS_SECRET_ACCESS_KEY=a/hunter2",
    "AWS_ACCESS_KEY_ID=hunter2",
    "x-api-key: hunter2",
    "passphrase='two hunter2 words'",
    "--token hunter2",
    "--client-secret=hunter2",
    '{"apiKey":"hunter2"}',
    '{ "token" :\n "a \\" hunter2" }',
    '{"tokens":["a", "hunter2"]}',
    '{"credentials": {"user": "a", "p": "hunter2"}}',
    '{"Authorization":"Token hunter2"}',
    JSON.stringify(JSON.stringify({ password: 'a " hunter2' })),
    "Map { 'secret' => 'a hunter2' }",
    'password="never closed hunter2',
    "ghp_hunter2hunter2hunter2",
    "eyJhbGciOiJIUzI1NiJ9.hunter2.c2ln",
    "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----"
  ]

  it.each(secrets)("masks the secret in %j", (text) => {
    expect(sanitize(text)).toContain("<secret>")
    expect(sanitize(text)).not.toContain("hunter2")
  })

  it.each([
    "cuInit failed with CUDA_ERROR_NO_DEVICE (100). Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.",
    "Take `cuda/compat` off the library path, and/or use <cuda/std/array>: 1/2, a / b.",
    "See https://example.com/docs/page and kernels/k.cu, ./k.cu or ../k.cu.",
    "The kernel sort_by_key takes a key and a token."
  ])("leaves %s alone", (text) => expect(sanitize(text)).toBe(text))

  it("gives one line with no control characters", () =>
    expect(sanitize(" a\r\nINFO b\u001b[2J\u0000c\u202ed\u2028")).toBe("a INFO b [2J c d"))

  it("keeps both ends of a long message, and splits no character", () => {
    expect(sanitize(`Start ${"word ".repeat(500)}do this.`)).toMatch(/^Start .* \.\.\. .* do this\.$/)
    for (const pad of ["", "x"]) expect(sanitize(`${pad}${"😀".repeat(600)}${pad}`)).not.toMatch(/\p{Surrogate}/u)
  })

  it("shows no part of a secret, wherever the text is cut", () => {
    for (const secret of secrets) {
      for (let cut = 0; cut <= secret.length; cut++) {
        // The long path shrinks to a mask, which brings the place where reading stops into view.
        expect(sanitize(`/${"p".repeat(8189 - cut)}, ${secret} and so on`)).not.toMatch(/hun/)
      }
    }
  })

  it.each(["/", "/a ", "\\", '"/', "a://", "://a:", "key=", 'key="\\', "--", "-----BEGIN A-----", " ", "C:\\a b "])(
    "bounds megabytes of %j",
    (unit) => expect(sanitize(`${unit.repeat(1000)} `.repeat(1000)).length).toBeLessThanOrEqual(MAX_LENGTH)
  )

  it("masks a secret and a path among any words", () => {
    const words = FastCheck.array(FastCheck.stringMatching(/^[\w.,:()=-]{0,12}$/), { maxLength: 200 })
    const hidden = FastCheck.constantFrom(...secrets, "/home/hunter2/k.cu", "C:\\Users\\hunter2\\k.cu")
    const property = FastCheck.property(words, hidden, words, (before, text, after) => {
      const masked = sanitize([...before, "then", text, ...after].join(" "))
      expect(masked).not.toContain("hunter2")
      expect(masked.length).toBeLessThanOrEqual(MAX_LENGTH)
    })
    FastCheck.assert(property, seeded)
  })
})
