/** Loaded code: a module of one context, or a library that any context can use. */
import type * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Backend } from "../../native/Backend.js"
import { JitInput } from "../../native/cuda/constants.js"
import {
  explainLoadFailure,
  explainMissingKernel,
  type Image,
  ImageError,
  prepareImage
} from "../../compiler/image/index.js"
import type { CallName, Out } from "../../native/cuda/signatures.js"
import { blamesImage, describeCall } from "../../errors/classify.js"
import { ModuleLoadFailure, type ResourceError, SymbolNotFound } from "../../errors/CudaError.js"
import { Status, statusName } from "../../errors/status.js"
import { ArgumentError, CallError } from "../../errors/thrown.js"
import type { CudaContext } from "../../resources/CudaContext.js"
import type { CudaModule, ImageInput, JitOptions } from "../../resources/CudaModule.js"
import type { ElementType } from "../../resources/Element.js"
import { traced } from "../../resources/internal/bridge.js"
import { DeviceRange } from "../memory/ranges.js"
import type { ContextImpl } from "../context/Context.js"
import { acquireInContext } from "../../resources/internal/contextual.js"
import type { Core } from "../context/Core.js"
import { bytesPerElement } from "../memory/elements.js"
import { JitBlock } from "./JitBlock.js"
import { parameterCount } from "./parameterCount.js"
import { ContextResource, Resource } from "../Resource.js"
import { initializedSession, type Session } from "../context/Session.js"
import { fromPromise, Job, type Task } from "../scheduling/task.js"
import { list, mustBe, symbolName } from "../../errors/validate.js"

type Aliases = ReadonlyMap<string, string>

/** The images that code was made from, and what the driver said about them. */
class Origin {
  constructor(
    private readonly images: ReadonlyArray<Image>,
    private readonly aliases: Aliases | undefined
  ) {}

  /** The symbol for a name, which may be a C++ name expression that the compiler lowered. */
  symbol(name: unknown): string {
    const checked = symbolName("name", name)
    return this.aliases?.get(checked) ?? checked
  }

  parameterCount(name: string): number | undefined {
    return parameterCount(this.images, this.symbol(name))
  }

  missing(call: CallName, symbol: string, what: "kernel" | "variable"): SymbolNotFound {
    const expressions = new Map(Array.from(this.aliases ?? [], ([expression, lowered]) => [lowered, expression]))
    const available = this.images.flatMap((image) => image.kernelNames()).map((name) => expressions.get(name) ?? name)
    const advice =
      what === "kernel"
        ? explainMissingKernel(symbol, available)
        : `There is no variable ${JSON.stringify(symbol)}. Declare it \`__device__\` or \`__constant__\`, outside any namespace.`
    return new SymbolNotFound({ ...describeCall(new CallError(call, Status.NOT_FOUND), advice), symbol, available })
  }
}

const loadFailure = (
  session: Session,
  core: Core | undefined,
  call: CallName,
  status: number,
  image: Image,
  jit: JitBlock
) => {
  const log = jit.errorLog
  const version: Out = [0]
  session.api.cuDriverGetVersion(version)
  const facts = { status, log, computeCapability: core?.device.computeCapability, driverVersion: version[0] }
  return new ModuleLoadFailure({
    call,
    code: status,
    codeName: statusName(status),
    log,
    message: explainLoadFailure(image, facts)
  })
}

function* readImage(argument: string, input: ImageInput): Task<Image> {
  const bytes = ArrayBuffer.isView(input) || Object.prototype.toString.call(input) === "[object ArrayBuffer]"
  if (typeof input !== "string" && !bytes)
    throw mustBe(argument, "a string of PTX, or bytes of PTX, a cubin or a fatbin", input)
  try {
    return yield* fromPromise(prepareImage(input))
  } catch (error) {
    throw error instanceof ImageError ? new ModuleLoadFailure({ message: error.message, log: "" }) : error
  }
}

export class ModuleImpl extends ContextResource implements CudaModule {
  readonly _tag = "CudaModule"
  readonly handle: bigint

  constructor(
    readonly context: ContextImpl,
    private readonly raw: number,
    readonly origin: Origin,
    readonly log: string
  ) {
    super("module", context.core, context)
    this.handle = BigInt(raw)
  }

  /** A lazily loading driver loads the kernel here, so this is a slow call. */
  *function(name: string): Task<number> {
    const symbol = this.origin.symbol(name)
    yield* this.ready()
    const out: Out = [0]
    const status = yield* this.core.slowStatus("cuModuleGetFunction", [out, this.raw, symbol])
    if (status === Status.NOT_FOUND) throw this.origin.missing("cuModuleGetFunction", name, "kernel")
    this.core.check("cuModuleGetFunction", status)
    return out[0]
  }

  variable(name: string, type: ElementType): Task<DeviceRange> {
    return findVariable(this, this.context, "cuModuleGetGlobal_v2", this.raw, this.origin, name, type)
  }

  toJSON() {
    return { _id: this._tag, released: this.ended !== undefined }
  }

  protected free(): Task<void> {
    return this.core.slow("cuModuleUnload", this.raw)
  }
}

export class LibraryImpl extends Resource {
  readonly _tag = "CudaLibrary"
  readonly handle: bigint
  readonly origin: Origin

  constructor(
    private readonly session: Session,
    private readonly backend: Backend,
    private readonly raw: number,
    /** The driver compiles a library when a context first uses it, and may read these then. */
    private readonly image: Image,
    private readonly jit: JitBlock
  ) {
    super("library", undefined)
    this.handle = BigInt(raw)
    this.origin = new Origin([image], undefined)
  }

  static *load(backend: Backend, input: ImageInput, options: JitOptions): Task<LibraryImpl> {
    const image = yield* readImage("image", input)
    const session = yield* initializedSession(backend)
    const jit = new JitBlock(session.library, options)
    const out: Out = [0]
    const code = session.library.addressOf(image.bytes.buffer)
    yield* session.pacer.unlocked()
    const status = yield* session.offload(backend, 0, "cuLibraryLoadData", [
      out,
      code,
      jit.optionsAddress,
      jit.valuesAddress,
      jit.count,
      0,
      0,
      0
    ])
    if (blamesImage(status)) throw loadFailure(session, undefined, "cuLibraryLoadData", status, image, jit)
    session.check("cuLibraryLoadData", status)
    return new LibraryImpl(session, backend, out[0], image, jit)
  }

  get wouldWait(): boolean {
    return this.session.busy
  }

  /** Loads the kernel into the context now, because its first launch would otherwise block the thread. */
  *function(name: string, context: ContextImpl): Task<number> {
    const symbol = this.origin.symbol(name)
    this.assertServes(context)
    yield* context.ready()
    this.assertLive()
    const [kernel, fn]: [Out, Out] = [[0], [0]]
    const status = yield* context.core.slowStatus("cuLibraryGetKernel", [kernel, this.raw, symbol])
    if (status === Status.NOT_FOUND) throw this.origin.missing("cuLibraryGetKernel", name, "kernel")
    this.check(context.core, "cuLibraryGetKernel", status)
    this.assertLive()
    this.check(
      context.core,
      "cuKernelGetFunction",
      yield* context.core.slowStatus("cuKernelGetFunction", [fn, kernel[0]])
    )
    return fn[0]
  }

  variable(name: string, type: ElementType, context: ContextImpl): Task<DeviceRange> {
    this.assertServes(context)
    return findVariable(this, context, "cuLibraryGetGlobal", this.raw, this.origin, name, type)
  }

  check(core: Core, call: CallName, status: number): void {
    if (blamesImage(status)) throw loadFailure(this.session, core, call, status, this.image, this.jit)
    core.check(call, status)
  }

  toJSON() {
    return { _id: this._tag, released: this.ended !== undefined }
  }

  protected *dispose(): Task<void> {
    yield* this.unused()
    yield* this.session.slow(this.backend, undefined, "cuLibraryUnload", this.raw)
  }

  private assertServes(context: ContextImpl): void {
    this.assertLive()
    if (context.session !== this.session)
      throw new ArgumentError("library", "must be on the same driver as the context")
  }
}

function* findVariable(
  owner: ModuleImpl | LibraryImpl,
  context: ContextImpl,
  call: "cuModuleGetGlobal_v2" | "cuLibraryGetGlobal",
  raw: number,
  origin: Origin,
  name: string,
  type: ElementType
): Task<DeviceRange> {
  const symbol = origin.symbol(name)
  bytesPerElement(type)
  owner.assertLive()
  yield* context.ready()
  owner.assertLive()
  const [address, bytes]: [Out, Out] = [[0], [0]]
  const status = yield* context.core.slowStatus(call, [address, bytes, raw, symbol])
  if (status === Status.NOT_FOUND) throw origin.missing(call, name, "variable")
  if (owner instanceof LibraryImpl) owner.check(context.core, call, status)
  context.core.check(call, status)
  return new DeviceRange(context, owner, address[0], "u8", bytes[0]).as(type)
}

function* load(context: ContextImpl, input: ImageInput, options: JitOptions, aliases?: Aliases): Task<ModuleImpl> {
  const { core, session } = context
  const jit = new JitBlock(session.library, options)
  const image = yield* readImage("image", input)
  yield* context.ready()
  const out: Out = [0]
  const code = session.library.addressOf(image.bytes.buffer)
  const status = yield* core.slowStatus("cuModuleLoadDataEx", [
    out,
    code,
    jit.count,
    jit.optionsAddress,
    jit.valuesAddress
  ])
  if (blamesImage(status)) throw loadFailure(session, core, "cuModuleLoadDataEx", status, image, jit)
  core.check("cuModuleLoadDataEx", status)
  return new ModuleImpl(context, out[0], new Origin([image], aliases), jit.infoLog)
}

function* link(
  context: ContextImpl,
  inputs: ReadonlyArray<ImageInput>,
  options: JitOptions,
  aliases?: Aliases
): Task<ModuleImpl> {
  const { core, session } = context
  const jit = new JitBlock(session.library, options)
  const images: Array<Image> = []
  for (const input of list("images", inputs)) images.push(yield* readImage(`images[${images.length}]`, input))
  if (images.length === 0) throw new ArgumentError("images", "must hold at least one image")

  const check = (call: CallName, status: number, image?: Image): void => {
    // The linker reports an undefined or repeated symbol under several codes, and explains it in the log.
    const log = jit.errorLog
    if (status === Status.SUCCESS || (!blamesImage(status) && log === "")) return core.check(call, status)
    if (image !== undefined) throw loadFailure(session, core, call, status, image, jit)
    const advice = "Compile every image as relocatable device code, and define each symbol exactly once."
    throw new ModuleLoadFailure({
      ...describeCall(new CallError(call, status, log === "" ? undefined : log), advice),
      log
    })
  }

  yield* context.ready()
  const [state, linked, out]: [Out, Out, Out] = [[0], [0], [0]]
  yield* core.slow("cuLinkCreate_v2", jit.count, jit.optionsAddress, jit.valuesAddress, state)
  try {
    for (const [index, image] of images.entries()) {
      const data = session.library.addressOf(image.bytes.buffer)
      const status = yield* core.slowStatus("cuLinkAddData_v2", [
        state[0],
        JitInput[image.kind],
        data,
        image.bytes.length,
        `images[${index}]`,
        0,
        0,
        0
      ])
      check("cuLinkAddData_v2", status, image)
    }
    check("cuLinkComplete", yield* core.slowStatus("cuLinkComplete", [state[0], linked, [0]]))
    check("cuModuleLoadDataEx", yield* core.slowStatus("cuModuleLoadDataEx", [out, linked[0], 0, 0, 0]))
  } finally {
    // The linker's state is host memory only, so a failure to free it is no reason to lose the module.
    yield* new Job(core.slow("cuLinkDestroy", state[0])).settled()
  }
  return new ModuleImpl(context, out[0], new Origin(images, aliases), jit.infoLog)
}

type Loading = Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, CudaContext | Scope>

/** `aliases` maps C++ name expressions to the symbols that they were lowered to. */
export const loadModule = (image: ImageInput, options: JitOptions = {}, aliases?: Aliases): Loading =>
  acquireInContext((context) => load(context, image, options, aliases)).pipe(traced("CudaModule.load"))

export const linkModule = (images: ReadonlyArray<ImageInput>, options: JitOptions = {}, aliases?: Aliases): Loading =>
  acquireInContext((context) => link(context, images, options, aliases)).pipe(traced("CudaModule.link"))
