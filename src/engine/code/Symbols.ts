/** The names in loaded code, as far as its images tell. */
import type { Image } from "../../compiler/image/index.js"
import { explainMissingKernel } from "../../compiler/image/index.js"
import { asBuffer } from "../../compiler/image/steps.js"
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import { symbolName } from "../../errors/validate.js"
import type { CallName } from "../../native/cuda/signatures.js"
import { parameterCount } from "./parameterCount.js"

/** Maps C++ name expressions, such as `scale<float>`, to the symbols that the compiler lowered them to. */
export type Aliases = ReadonlyMap<string, string>

/** Searching a larger image would hold up the event loop. */
const MAX_SEARCHED_BYTES = 4 * 2 ** 20

/** A kernel's `printf` calls the driver's `vprintf`. A fatbin may be compressed, so its bytes do not tell. */
const mayPrint = ({ bytes, kind }: Image): boolean =>
  kind === "fatbin" || bytes.length > MAX_SEARCHED_BYTES || asBuffer(bytes).includes("vprintf")

export class Symbols {
  private prints: boolean | undefined

  constructor(
    private readonly images: ReadonlyArray<Image>,
    private readonly aliases: Aliases = new Map()
  ) {}

  /** Checks a name that the user gave, and gives the symbol for it. */
  resolve(name: unknown): string {
    const checked = symbolName("name", name)
    return this.aliases.get(checked) ?? checked
  }

  mayPrint(): boolean {
    return (this.prints ??= this.images.some(mayPrint))
  }

  parameterCount(name: string): number | undefined {
    return parameterCount(this.images, this.resolve(name))
  }

  /** The error for a name that the driver did not find. */
  notFound(call: CallName, symbol: string, what: "kernel" | "variable"): PlainError {
    const expressions = new Map(Array.from(this.aliases, ([expression, lowered]) => [lowered, expression]))
    const available = this.images.flatMap((image) => image.kernelNames()).map((name) => expressions.get(name) ?? name)
    const advice =
      what === "kernel"
        ? explainMissingKernel(symbol, available)
        : `There is no variable ${JSON.stringify(symbol)}. Declare it \`__device__\` or \`__constant__\`, outside any namespace.`
    const details = describeCall(new CallError(call, Status.NOT_FOUND), advice)
    return new PlainError("SymbolNotFound", { ...details, symbol, available })
  }
}
