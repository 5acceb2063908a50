/** A kernel prints before each kind of wait, and the program prints after it. Both write straight to standard output. */
import { writeSync } from "node:fs"
import { Effect, Layer } from "effect"
import {
  Cuda,
  CudaContext,
  CudaEvent,
  CudaModule,
  CudaStream,
  DeviceBuffer,
  Kernel,
  NativeDriver,
  PinnedBuffer
} from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { one } from "./support.js"

const write = (text: string) => void writeSync(1, text)

const ptx = `.version 8.0
.target sm_75
.address_size 64
.extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);
.global .align 1 .b8 text[8] = {${[...Buffer.from("kernel\n\0")].join(", ")}};
.visible .entry say() {
  .reg .b64 %address;
  .param .b64 format;
  .param .b64 values;
  .param .b32 result;
  cvta.global.u64 %address, text;
  st.param.b64 [format], %address;
  st.param.b64 [values], 0;
  call (result), vprintf, (format, values);
  ret;
}`

const program = Effect.gen(function* () {
  const say = Kernel.launch(yield* Kernel.get(yield* CudaModule.load(ptx), "say", []), one)
  const [data, host] = [yield* DeviceBuffer.zeros("u8", 1), yield* PinnedBuffer.make("u8", 1)]
  const [context, event] = [yield* CudaContext.CudaContext, yield* CudaEvent.make()]
  const borrowed = yield* CudaStream.unsafeBorrow(0n)
  const waits = {
    stream: Effect.all([say, CudaStream.synchronize()]),
    "stream, later": Effect.all([say, Effect.sleep(20), CudaStream.synchronize()]),
    "borrowed stream": CudaStream.use(Effect.all([say, Effect.sleep(20), CudaStream.synchronize()]), borrowed),
    isolated: CudaStream.isolated(say),
    context: Effect.all([say, CudaContext.synchronize(context)]),
    event: Effect.all([say, CudaEvent.record(event), CudaEvent.synchronize(event)]),
    download: Effect.all([say, DeviceBuffer.download(data)]),
    pinned: Effect.all([say, DeviceBuffer.copy({ from: data, to: host }), PinnedBuffer.synchronize(host)])
  }
  for (const [name, wait] of Object.entries(waits)) {
    yield* wait
    write(`${name}\n`)
  }
})

const driver = process.argv[2] === "native" ? NativeDriver.layer() : MockDriver.layer({ print: write })
await Effect.runPromise(Effect.provide(Effect.scoped(program), Layer.provide(Cuda.layer(), driver)))
