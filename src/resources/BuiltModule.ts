/**
 * What the modules that `effect-cuda build` writes are made of. Import `load` from such a module: there is no need to
 * call this one yourself.
 *
 * ```ts
 * // After: import * as Kernels from "./kernels.js"
 * const { saxpy } = yield* Kernels.load
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { FORMAT } from "../compiler/build/code.js"
import { loadBuiltCode } from "../engine/code/builtCode.js"
import type { ModuleImpl } from "../engine/code/Module.js"
import type { ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import { PlainError } from "../errors/thrown.js"
import { flag, integer, knownOptions, list, mustBe, record, symbolName } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import { type CudaModule, global } from "./CudaModule.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType } from "./Element.js"
import { attempt, traced } from "./internal/bridge.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { get, type Kernel } from "./Kernel.js"
import type * as Param from "./Param.js"
import { type StructBuffer, view } from "./StructBuffer.js"

interface Member {
  readonly symbol: string
  /** Whether the code for some architecture lacks it. It is `undefined` on a GPU that gets such code. */
  readonly optional?: boolean | undefined
}

type KernelMember = Member & { readonly signature: ReadonlyArray<Param.Any> }

type VariableMember = Member & ({ readonly type: ElementType } | { readonly element: Param.Any })

/** What a built module holds. */
export interface Description {
  /** The version of this layout. A later release of this package reads every earlier one. */
  readonly format: number
  /** Each kernel's symbol in the code and its signature, by the name that it is given under. */
  readonly kernels: Readonly<Record<string, KernelMember>>
  /** The same for `__device__` and `__constant__` variables, with their element types. */
  readonly variables: Readonly<Record<string, VariableMember>>
  /** PTX for a `compute_` architecture, or a cubin for an `sm_` one, compressed and in Base64. */
  readonly code: ReadonlyArray<{ readonly architecture: string; readonly brotli: string }>
}

type Given<M> =
  | (M extends { readonly signature: infer S extends ReadonlyArray<Param.Any> }
      ? Kernel<Param.Values<S>>
      : M extends { readonly type: infer T extends ElementType }
        ? DeviceBuffer<T>
        : M extends { readonly element: Param.Param<infer A> }
          ? StructBuffer<A>
          : never)
  | (M extends { readonly optional: true } ? undefined : never)

type AllGiven<Members> = { readonly [Name in keyof Members]: Given<Members[Name]> }

/** The kernels of a loaded module, and its `__device__` and `__constant__` variables as buffers, by name. */
export type Loaded<D extends Description> = AllGiven<D["kernels"] & D["variables"]>

type LoadError = ResourceError | ModuleLoadFailure | SymbolNotFound

/** Checks a description, which may have been edited, and gives its members. */
const membersOf = (description: Description): Array<[string, KernelMember | VariableMember]> => {
  if (integer("format", record("description", description).format, 1) > FORMAT) {
    const message = `The module is in format ${description.format}, from a later effect-cuda than this one. Update the package, or build the module again.`
    throw new PlainError("ModuleLoadFailure", { message, log: "" })
  }
  const known = { format: true, kernels: true, variables: true, code: true } as const
  const { code, kernels, variables } = knownOptions("options", description, known)
  for (const image of list("code", code)) {
    const { architecture, brotli } = record("code", image)
    if (typeof architecture !== "string" || typeof brotli !== "string") throw mustBe("code", "a list of images", image)
  }
  const members = [...Object.entries(record("kernels", kernels)), ...Object.entries(record("variables", variables))]
  for (const [name, member] of members) {
    symbolName(`the symbol of ${name}`, record(name, member).symbol)
    flag("optional", member.optional)
  }
  return members
}

const find = (
  module: CudaModule,
  name: string,
  member: KernelMember | VariableMember
): Effect.Effect<unknown, LoadError> => {
  if ("signature" in member) return get(module, name, member.signature)
  if ("type" in member) return global(module, name, member.type)
  return Effect.flatMap(global(module, name, "u8"), (bytes) => view(bytes, member.element))
}

/**
 * Loads the code that best suits the context's device, and gives every kernel and variable. After the scope closes the
 * code is unloaded once its kernels have finished.
 *
 * ```ts
 * // What a built module does with its description:
 * const load = BuiltModule.load(description)
 * ```
 */
export const load = <const D extends Description>(
  description: D
): Effect.Effect<Loaded<D>, ResourceError | ModuleLoadFailure | SymbolNotFound, CudaContext | Scope> =>
  Effect.gen(function* () {
    const members = yield* attempt<ReturnType<typeof membersOf>, LoadError>(() => membersOf(description))
    const symbols = new Map(members.map(([name, { symbol }]) => [name, symbol]))
    const module = yield* Effect.uninterruptibleMask((restore) =>
      Effect.acquireRelease(
        acquireInContext<ModuleImpl, LoadError>(restore, (context) =>
          loadBuiltCode(context, description.code, symbols)
        ),
        release
      )
    )
    const given: Array<[string, unknown]> = []
    for (const [name, member] of members) {
      const finding = find(module, name, member)
      const value = yield* member.optional ? Effect.catchTag(finding, "SymbolNotFound", () => Effect.void) : finding
      given.push([name, value])
    }
    return Object.fromEntries(given) as Loaded<D>
  }).pipe(traced("BuiltModule.load"))
