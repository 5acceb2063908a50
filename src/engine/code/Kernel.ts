/** A kernel resolved in a context, and its launches. */
import { FunctionAttribute, Limit } from "../../native/cuda/constants.js"
import { DeviceAttribute } from "../../native/cuda/deviceAttributes.js"
import type { Out } from "../../native/cuda/signatures.js"
import { UnsupportedOperation } from "../../errors/CudaError.js"
import { Status } from "../../errors/status.js"
import { ArgumentError } from "../../errors/thrown.js"
import type { LaunchConfig, ParameterLayout } from "../../resources/Kernel.js"
import { DeviceRange } from "../memory/ranges.js"
import type { Access, Command } from "../stream/Command.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { LaunchBlock, MAX_PARAMETER_BYTES, type Shape } from "./LaunchBlock.js"
import type { LibraryImpl, ModuleImpl } from "./Module.js"
import { Layout, type Pointers } from "./packing.js"
import { launchWeight } from "../stream/QueueLimit.js"
import { Presentable } from "../Resource.js"
import { LAST_IMPLICIT_HANDLE, type StreamImpl } from "../stream/Stream.js"
import type { Task } from "../scheduling/task.js"
import type { Usage } from "../stream/Usage.js"
import { instance, list, mustBe } from "../../errors/validate.js"

export const checkSignature = (signature: ReadonlyArray<unknown>): ReadonlyArray<Layout> => {
  const layouts = Array.from(list("signature", signature), (param, index) => {
    const layout = instance(`signature[${index}]`, Layout, "a Param", param)
    if (layout.problem === undefined) return layout
    throw new ArgumentError(`signature[${index}]`, `is not a valid type: ${layout.problem}`)
  })
  const bytes = layouts.reduce((sum, { size }) => sum + size, 0)
  if (bytes > MAX_PARAMETER_BYTES) throw mustBe("signature", `at most ${MAX_PARAMETER_BYTES} bytes in all`, bytes)
  return layouts
}

/** What the kernel really takes. Drivers before CUDA 12.4 cannot say. */
const readParameters = (
  core: Core,
  fn: number,
  count = MAX_PARAMETER_BYTES
): ReadonlyArray<ParameterLayout> | undefined => {
  if (!core.session.library.has("cuFuncGetParamInfo")) return undefined
  const parameters: Array<ParameterLayout> = []
  while (parameters.length < count) {
    const [offset, size]: [Out, Out] = [[0], [0]]
    const status = core.status("cuFuncGetParamInfo", [fn, parameters.length, offset, size])
    if (status === Status.INVALID_VALUE) break
    core.check("cuFuncGetParamInfo", status)
    parameters.push({ offset: offset[0], size: size[0] })
  }
  return parameters
}

const compare = (name: string, signature: ReadonlyArray<Layout>, parameters: ReadonlyArray<ParameterLayout>): void => {
  for (let index = 0; index < Math.max(signature.length, parameters.length); index++) {
    const [given, actual] = [signature[index], parameters[index]]
    if (given?.size === actual?.size) continue
    const stated = given === undefined ? "is missing" : `is ${given.label}, of ${given.size} bytes`
    const found =
      actual === undefined
        ? `${name} has no parameter ${index}: it takes ${parameters.length}`
        : `parameter ${index} of ${name} has ${actual.size} bytes`
    throw new ArgumentError(`signature[${index}]`, `${stated}, but ${found}. Make the signature match the source`)
  }
}

export class KernelImpl extends Presentable implements Pointers {
  readonly _tag = "Kernel"
  readonly core: Core
  readonly handle: bigint
  readonly parameters: ReadonlyArray<ParameterLayout> | undefined
  private readonly shape: Shape
  private readonly block: LaunchBlock
  /** The buffers among the latest arguments. These arrays are reused, so a launch allocates nothing. */
  private readonly buffers: Array<DeviceRange> = []
  private readonly writes: Array<boolean> = []
  private bufferCount = 0
  private readonly weight: number
  private readonly code: Usage

  constructor(
    readonly context: ContextImpl,
    readonly owner: ModuleImpl | LibraryImpl,
    readonly name: string,
    readonly raw: number,
    readonly signature: ReadonlyArray<Layout>
  ) {
    super()
    this.core = context.core
    this.code = owner.usage
    this.handle = BigInt(raw)
    this.assertLive()
    this.parameters = readParameters(this.core, raw, owner.origin.parameterCount(name))
    if (this.parameters !== undefined) compare(name, signature, this.parameters)
    const { block, grid } = this.core.device.limits()
    const maxThreads = this.attribute(FunctionAttribute.maxThreadsPerBlock)
    this.shape = {
      name,
      signature,
      verified: this.parameters !== undefined,
      maxGrid: grid,
      maxBlock: block,
      maxThreads
    }
    this.block = this.newBlock()
    this.weight = launchWeight(signature.reduce((sum, { size }) => sum + size, 0))
  }

  /**
   * The first launch of a kernel that needs more stack than the context has blocks the thread until the device is
   * idle, to grow it. Growing it here has the same outcome. If that fails, the launch says why.
   */
  *reserveStack(): Task<this> {
    const limit: Out = [0]
    const needed = this.attribute(FunctionAttribute.localBytes)
    if (needed > 0) this.core.callBound("cuCtxGetLimit", limit, Limit.stackSize)
    if (needed > limit[0]) yield* this.core.slowStatus("cuCtxSetLimit", [Limit.stackSize, needed])
    return this
  }

  assertLive(): void {
    if (this.owner.ended === undefined && this.context.ended === undefined) return
    this.owner.assertLive()
    this.context.assertLive()
  }

  ready(): Task<void> {
    return this.core.readyFor(this)
  }

  attribute(attribute: number): number {
    const out: Out = [0]
    this.core.call("cuFuncGetAttribute", out, attribute, this.raw)
    return out[0]
  }

  addressOf(layout: Layout, value: unknown): number {
    if (!(value instanceof DeviceRange)) throw mustBe("", `a DeviceBuffer (${layout.label})`, value)
    if (value.type !== layout.element && layout.element !== undefined) {
      throw new ArgumentError("", `must be a buffer of ${layout.element}, but got one of ${value.type}`)
    }
    if (value.resource.ended !== undefined) value.assertLive()
    if (value.context !== this.context) this.assertReaches(value, "")
    this.buffers[this.bufferCount] = value
    this.writes[this.bufferCount++] = layout.writes || value.isVariable
    return value.raw
  }

  /** Checks, packs and queues one launch. The stream has just admitted it. This is `issue`, without the objects. */
  launch(stream: StreamImpl, config: LaunchConfig, args: ReadonlyArray<unknown>): void {
    const { block, buffers, writes } = this
    this.write(block, config, args)
    const count = this.bufferCount
    for (let index = 0; index < count; index++) {
      ;(buffers[index] as DeviceRange).usage.before(stream, writes[index] === true)
    }
    this.code.before(stream, false)
    this.fire(stream, block)
    this.code.after(stream, false)
    for (let index = 0; index < count; index++) {
      ;(buffers[index] as DeviceRange).usage.after(stream, writes[index] === true)
    }
  }

  /** A launch that keeps its own copy of the arguments. */
  prepare(config: LaunchConfig, args: ReadonlyArray<unknown>): PreparedImpl {
    const block = this.newBlock()
    this.write(block, config, args)
    const accesses = this.buffers.slice(0, this.bufferCount).map((buffer, index): Access => {
      const access = buffer.access(this.writes[index] === true)
      return buffer.context === this.context ? access : { ...access, check: () => this.assertReaches(buffer, "args") }
    })
    return new PreparedImpl(this, block, [{ resource: this.owner, writes: false, context: this.context }, ...accesses])
  }

  fire(stream: StreamImpl, block: LaunchBlock): void {
    block.setStream(stream.raw)
    const status =
      stream.raw > LAST_IMPLICIT_HANDLE
        ? this.core.api.cuLaunchKernelEx(block.configAddress, this.raw, block.tableAddress, 0)
        : Status.INVALID_CONTEXT
    if (status !== Status.SUCCESS) this.recover(block, status)
    stream.submitted += this.weight
  }

  toJSON() {
    const signature = this.signature.map(({ label }) => label)
    return { _id: this._tag, name: this.name, signature, owner: this.owner._tag }
  }

  private write(block: LaunchBlock, config: LaunchConfig, args: ReadonlyArray<unknown>): void {
    this.assertLive()
    this.bufferCount = 0
    block.write(config, args, this)
    if (config.cooperative === true) this.assertOffers(DeviceAttribute.cooperativeLaunch, "cooperative launches")
    if (config.cluster !== undefined)
      this.assertOffers(DeviceAttribute.clusterLaunch, "clusters (compute capability 9.0)")
  }

  /** Tries again with the context bound if that may help, and otherwise finds the best words for the failure. */
  private recover(block: LaunchBlock, first: number): void {
    const status = this.core.retryBound(
      "cuLaunchKernelEx",
      [block.configAddress, this.raw, block.tableAddress, 0],
      first
    )
    if (status === Status.INVALID_VALUE && block.sharedBytes > 0) {
      const limit = this.attribute(FunctionAttribute.maxDynamicSharedBytes)
      const expected = `at most ${limit} for ${this.name}, unless \`Kernel.setAttribute\` raises maxDynamicSharedBytes`
      if (block.sharedBytes > limit) throw mustBe("sharedBytes", expected, block.sharedBytes)
    }
    this.core.check("cuLaunchKernelEx", status)
  }

  private assertOffers(attribute: number, feature: string): void {
    const { device } = this.core
    if (device.constant(attribute) !== 0) return
    throw new UnsupportedOperation({
      message: `${device.name} does not offer ${feature}. Launch without, or use another device.`
    })
  }

  private assertReaches(buffer: DeviceRange, argument: string): void {
    buffer.assertLive()
    const { core } = buffer.context
    if (core === this.core) return
    if ((this.core.peers.get(core)?.open ?? 0) > 0) return core.pacer.locked ? undefined : core.assertHealthy()
    throw new ArgumentError(
      argument,
      "names a buffer of another context. Copy it over, or use `CudaContext.enablePeerAccess`"
    )
  }

  private newBlock(): LaunchBlock {
    return new LaunchBlock(this.shape, (buffer) => this.core.session.library.addressOf(buffer))
  }
}

export class PreparedImpl extends Presentable implements Command {
  readonly _tag = "PreparedLaunch"
  readonly context: ContextImpl

  constructor(
    readonly kernel: KernelImpl,
    private readonly block: LaunchBlock,
    readonly accesses: ReadonlyArray<Access>
  ) {
    super()
    this.context = kernel.context
  }

  issue(stream: StreamImpl): void {
    this.kernel.fire(stream, this.block)
  }

  toJSON() {
    return { _id: this._tag, kernel: this.kernel.name }
  }
}

export const kernelOf = (kernel: unknown): KernelImpl =>
  kernel instanceof KernelImpl ? kernel : instance("kernel", KernelImpl, "a Kernel from `Kernel.get`", kernel)
